package sources_test

import (
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/gopipe/gopipe/pipe"
	"github.com/gopipe/gopipe/sources"
	st "github.com/gopipe/gopipe/sources/internal/sourcetest"
	_ "github.com/gopipe/gopipe/sources/text"
)

func TestMain(m *testing.M) { st.Main(m) }

// folder writes files, given as a name and a content in turn.
func folder(t *testing.T, files ...string) string {
	dir := filepath.Join(t.TempDir(), "run [1]")
	for i := 0; i < len(files); i += 2 {
		st.Write(t, dir, files[i], files[i+1])
	}
	return dir
}

func TestPathsExpandInNaturalOrderAndRowsCountAcrossFiles(t *testing.T) {
	dir := folder(t,
		"parts/p-10.tsv", "a\tb\nten\t.\n", "parts/p-2.tsv", "b\ta\n.\ttwo\n.\tdeux\n", "parts/p-01.tsv", "a\tb\none\t.\n", "parts/p-3.tsv", "a\tb\n",
		"parts/.p-0.tsv", "hidden", "parts/README.md", "notes", "parts/_SUCCESS", "")
	t.Setenv("HOME", dir)
	for _, paths := range [][]string{{"parts"}, {"~/parts"}, {"parts/*.tsv"}, {"**/p-*.tsv"}, {"parts/p-01.tsv", "p*/p-[23].tsv", filepath.Join(dir, "parts/p-10.tsv")}} {
		rows, err := st.Drain(sources.Spec{Path: paths}.Open(t.Context(), dir))
		st.Check(t, err)
		st.Equal(t, rows, `0: a="one" b="."`, `1: a="two" b="."`, `2: a="deux" b="."`, `3: a="ten" b="."`)
	}
}

func TestSavedDatasetsAndPartitions(t *testing.T) {
	dir := folder(t,
		"saved/state.json", `{"_data_files": [{"filename": "z.csv"}, {"filename": "a.csv"}]}`, "saved/z.csv", "x\nfirst", "saved/a.csv", "x\nsecond", "saved/cache.csv", "x\nstale",
		"hive/lang=de%2Fat/n=1/0.csv", "x\nja", "hive/lang=en/n=__HIVE_DEFAULT_PARTITION__/0.csv", "x\nyes")
	rows, err := st.Drain(sources.Spec{Path: []string{"saved"}}.Open(t.Context(), dir))
	st.Check(t, err)
	st.Equal(t, rows, `0: x="first"`, `1: x="second"`)
	rows, err = st.Drain(sources.Spec{Path: []string{"hive"}}.Open(t.Context(), dir))
	st.Check(t, err)
	st.Equal(t, rows, `0: x="ja" lang="de/at" n="1"`, `1: x="yes" lang="en" n=null`)
	rows, err = st.Drain(sources.Spec{Path: []string{"hive"}, Options: sources.Options{Columns: []string{"lang"}}}.Open(t.Context(), dir))
	st.Check(t, err)
	st.Equal(t, rows, `0: lang="de/at"`, `1: lang="en"`)
}

func TestOpenRefuses(t *testing.T) {
	dir := folder(t,
		"empty.hdf", "", "pointer.hdf", "version https://git-lfs.github.com/spec/v1\noid sha256:00\n", "a.hdf", "\x89HDF\r\n\x1a\n\x00", "a.xlsx", "PK\x03\x04",
		"noise.bin", "\x01\x00\x00\x02\x03", "dict/dataset_dict.json", `{"splits": ["train", "validation"]}`, "hub/train-0.csv", "a\n", "hub/test-0.csv", "a\n",
		"nested/inner/a.csv", "a\n", "bare/README", "x", "odd/1.csv", "a,b\n1,2\n", "odd/2.csv", "a,c\n1,2\n")
	st.Check(t, os.Symlink("gone", filepath.Join(dir, "link")))
	for path, want := range map[string]string{
		"empty.hdf":     "empty.hdf is empty",
		"pointer.hdf":   "pointer.hdf is a Git LFS pointer",
		"a.hdf":         `not linked into this program: import _ "github.com/gopipe/gopipe/hdf"`,
		"a.xlsx":        "a.xlsx is a ZIP archive",
		"noise.bin":     "noise.bin is corrupt or in an unknown format",
		"emtpy.hdf":     `emtpy.hdf: no such file or directory: did you mean "empty.hdf"?`,
		"$DATA/a.tsv":   "variables are not expanded",
		"link":          "link is a link to gone",
		"missing-*.hdf": "no file matches " + filepath.Join(dir, "missing-*.hdf"),
		"dict":          "holds the splits train, validation",
		"hub":           "holds the splits test, train",
		"nested":        "holds the folders inner",
		"bare":          "is empty of data files",
		"odd":           "2.csv has the fields a, c, but " + filepath.Join(dir, "odd/1.csv") + " has a, b",
	} {
		_, err := sources.Spec{Path: []string{path}}.Open(t.Context(), dir)
		st.Refused(t, err, want)
	}
}

func TestMoreFilesThanDescriptors(t *testing.T) {
	dir := t.TempDir()
	for i := range 1500 {
		st.Write(t, dir, fmt.Sprint(i, ".csv"), fmt.Sprint("n\n", i))
	}
	var limit syscall.Rlimit
	st.Check(t, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit))
	st.Check(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: 64, Max: limit.Max}))
	defer func() { st.Check(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &limit)) }()
	source, err := sources.Open(t.Context(), []string{dir}, sources.Options{})
	st.Check(t, err)
	st.Equal(t, st.Read(t, source, 1499, 9, 10), `1499: n="1499"`, `9: n="9"`, `10: n="10"`)
	rows, err := st.Drain(source, nil)
	if err != nil || len(rows) != 1500 {
		t.Errorf("read %d rows, %v", len(rows), err)
	}
}

func TestIdentityFollowsFilesAndOptions(t *testing.T) {
	dir := folder(t, "1.csv", "a,b\n1,2\n", "2.csv", "a,b\n3,4\n")
	identity := func(options sources.Options) string {
		source, err := sources.Open(t.Context(), []string{dir}, options)
		st.Check(t, err)
		defer source.Close()
		return source.(pipe.Identified).Identity()
	}
	first, again, tagged := identity(sources.Options{}), identity(sources.Options{Memory: 1 << 30}), identity(sources.Options{Tag: "a"})
	st.Check(t, os.Chtimes(filepath.Join(dir, "2.csv"), time.Time{}, time.Unix(1, 0)))
	if touched := identity(sources.Options{}); first == "" || again != first || tagged == first || touched == first {
		t.Errorf("first %q, again %q, tagged %q, touched %q", first, again, tagged, touched)
	}
}

func TestAPipeIsScannedBeforeItEndsAndReplayed(t *testing.T) {
	path := filepath.Join(t.TempDir(), "fifo")
	st.Check(t, syscall.Mkfifo(path, 0o600))
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		w, err := os.OpenFile(path, os.O_WRONLY, 0)
		for line := "n\tword\n"; err == nil; line = "1\tcat\n2\tdog\n" {
			_, err = w.WriteString(line)
		}
		_ = w.Close()
	}()
	source, err := sources.Open(t.Context(), []string{path}, sources.Options{Tag: "n"})
	st.Check(t, err)
	for range 2 {
		var rows []string
		for batch, err := range source.(pipe.Scanner).Scan(t.Context()) {
			st.Check(t, err)
			if rows = append(rows, st.Format(batch)...); len(rows) > 50000 {
				break
			}
		}
		st.Equal(t, []string{rows[0], rows[49999]}, `1: word="cat"`, `2: word="dog"`)
	}
	st.Check(t, source.Close())
	<-stopped
}

func TestSizes(t *testing.T) {
	for text, want := range map[string]sources.Bytes{"512": 512, "4k": 4096, "1.5 GB": 3 << 29, "2MiB": 2 << 20, "-1MB": -1, "MB": -1, "1XB": -1} {
		got := sources.Bytes(-1)
		if err := got.UnmarshalText([]byte(text)); got != want || (err != nil) != (want < 0) {
			t.Errorf("%q: got %d, %v", text, got, err)
		}
	}
}
