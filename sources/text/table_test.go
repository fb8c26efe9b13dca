package text_test

import (
	"bytes"
	"encoding/csv"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
	"pgregory.net/rapid"

	"github.com/gopipe/gopipe/pipe"
	"github.com/gopipe/gopipe/sources"
	st "github.com/gopipe/gopipe/sources/internal/sourcetest"
	_ "github.com/gopipe/gopipe/sources/text"
)

func TestMain(m *testing.M) { st.Main(m) }

// read returns a file's rows. The same must come, or an error too, without an index.
func read(t st.T, dir, name, content string, options sources.Options) ([]string, error) {
	t.Helper()
	path := st.Write(t, dir, name, content)
	options.Log = slog.New(slog.DiscardHandler)
	rows, err := st.Drain(sources.Open(t.Context(), []string{path}, options))
	options.Stream = true
	scanned, scanErr := st.Drain(sources.Open(t.Context(), []string{path}, options))
	if err == nil && scanErr == nil {
		st.Equal(t, scanned, rows...)
	} else if err == nil || scanErr == nil {
		t.Fatalf("with an index: %v; as a stream: %v", err, scanErr)
	}
	return rows, err
}

func encoded(e encoding.Encoding, text string) string {
	result, _ := e.NewEncoder().String(text)
	return result
}

func gzipped(text string) string {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = w.Write([]byte(text))
	_ = w.Close()
	return packed.String()
}

func zstded(text string) string {
	w, _ := zstd.NewWriter(nil)
	return string(w.EncodeAll([]byte(text), nil))
}

const clean = "word\tphones\nnaïve\tN AY\nnull\tNaN\n007\tS EH\n"

var cleanRows = []string{`0: word="naïve" phones="N AY"`, `1: word="null" phones="NaN"`, `2: word="007" phones="S EH"`}

func with(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(clean) }

func TestTextAsPeopleSaveIt(t *testing.T) {
	little := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)
	for name, content := range map[string]string{
		"plain.tsv":             clean,
		"no-extension":          clean,
		"no-last-newline.tsv":   strings.TrimSpace(clean),
		"windows.tsv":           "\ufeff" + with("\n", "\r\n") + "\r\n\x1a",
		"twice-translated.tsv":  with("\n", "\r\r\n"),
		"old-mac.tsv":           with("\n", "\r"),
		"utf16.txt":             encoded(little, with("\n", "\r\n")),
		"utf16-big.tsv":         encoded(unicode.UTF16(unicode.BigEndian, unicode.UseBOM), clean),
		"utf16-unmarked.tsv":    encoded(unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM), clean),
		"utf32.tsv":             encoded(utf32.UTF32(utf32.LittleEndian, utf32.UseBOM), clean),
		"members.tsv.gz":        gzipped(clean[:15]) + gzipped(clean[15:]),
		"utf16.tsv.zst":         zstded(encoded(little, clean)),
		"gzip-unnamed.tsv":      gzipped(clean),
		"commas.csv":            with("\t", ","),
		"commas.tsv":            with("\t", ","),
		"tabs.csv":              clean,
		"semicolons.csv":        with("\t", ";"),
		"pipes.txt":             with("\t", "|"),
		"spaced.csv":            with("\t", ", "),
		"excel-hint.csv":        "sep=;\r\n" + with("\t", ";"),
		"all-quoted.tsv":        `"` + strings.TrimSuffix(with("\t", "\"\t\"", "\n", "\"\n\""), `"`),
		"blank-rows.csv":        "\n" + with("\t", ",", "\n", "\n,\n \n\n"),
		"empty-columns.csv":     with("\t", ",", "\n", ",,\n"),
		"title.tsv":             "Lexicon\n" + clean,
		"title-and-blank.csv":   "Lexicon, first edition, 2024\n\n" + with("\t", ";"),
		"padded-title.csv":      "My lexicon;\n;\n" + with("\t", ";"),
		"title-with-commas.csv": "Lexicon, first edition, 2024\n\n" + with("\t", ","),
		"comments.csv":          "# made on Monday, by hand\n# version 2\n" + with("\t", ","),
		"header-case.tsv":       with("word\tphones", "Word \tPHONES"),
		"objects.jsonl":         `{"word":"na\u00efve","phones":"N AY"}` + "\r\n\r\n" + `{"phones":"NaN","word":"null"}` + "\n" + `{"word":"007","phones":"S EH"}`,
		"list-of-objects.json":  "[\n{\"word\":\"naïve\",\n\"phones\":\"N AY\"},{\"word\":\"null\",\"phones\":\"NaN\"},\n{\"word\":\"007\",\"phones\":\"S EH\"}]\n",
	} {
		t.Run(name, func(t *testing.T) {
			rows, err := read(t, t.TempDir(), name, content, sources.Options{})
			st.Check(t, err)
			st.Equal(t, rows, cleanRows...)
		})
	}
}

func TestOptionsSettleWhatTheContentCannot(t *testing.T) {
	for _, c := range []struct {
		name, content string
		options       sources.Options
		want          []string
	}{
		{"latin.tsv", encoded(charmap.Windows1252, clean), sources.Options{Encoding: "latin-1"}, cleanRows},
		{"headless.tsv", clean[12:], sources.Options{Header: []string{"word", "phones"}}, cleanRows},
		{"skipped.tsv", "a\tb\n" + clean, sources.Options{SkipLines: new(1)}, cleanRows},
		{"both.csv", "a;b,c\n1;2,3\n", sources.Options{Delimiter: ";"}, []string{`0: a="1" b,c="2,3"`}},
		{"tagged.tsv", "ID\tText\tx\nu1\thi\t\n", sources.Options{Tag: "ID", Columns: []string{"Text"}}, []string{`u1: Text="hi"`}},
		{"cases.csv", "x,X\n1,2\n", sources.Options{}, []string{`0: x="1" X="2"`}},
		{"pandas.csv", ",text\n0,a\n", sources.Options{}, []string{`0: column1="0" text="a"`}},
		{"quotes.tsv", "a\tb\n\"x\ty\"\n", sources.Options{}, []string{`0: a="\"x" b="y\""`}},
		{"quoted.tsv", "a\tb\n\"x\ty\"\t\"1\r\n2\"\n", sources.Options{Layout: "csv"}, []string{`0: a="x\ty" b="1\n2"`}},
		{"inches.csv", "a,b\n5\" disk,\n", sources.Options{}, []string{`0: a="5\" disk" b=""`}},
		{"decimals.csv", "a;b\n1,5;2,5\n3,5;4,5\n", sources.Options{}, []string{`0: a="1,5" b="2,5"`, `1: a="3,5" b="4,5"`}},
		{"single.tsv", "text\nyes, sir\nno, sir\n", sources.Options{}, []string{`0: text="yes, sir"`, `1: text="no, sir"`}},
		{"single.csv", "text\n\"\"\n\na;b\n", sources.Options{}, []string{`0: text=""`, `1: text="a;b"`}},
		{"train.de", "Ja, gut\n\nNein\n", sources.Options{}, []string{`0: text="Ja, gut"`, `1: text=""`, `2: text="Nein"`}},
		{"header-only.csv", "a,b\n", sources.Options{}, nil},
	} {
		t.Run(c.name, func(t *testing.T) {
			rows, err := read(t, t.TempDir(), c.name, c.content, c.options)
			st.Check(t, err)
			st.Equal(t, rows, c.want...)
		})
	}
}

func TestRefusals(t *testing.T) {
	short := sources.Options{Limits: sources.Limits{Line: 20}}
	flipped := []byte(gzipped(clean))
	flipped[len(flipped)-6] ^= 1
	wide := encoded(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), clean)
	for _, c := range []struct {
		name, content string
		options       sources.Options
		want          string
	}{
		{"short.tsv", clean + "cut\n", sources.Options{}, ":5: the header has 2 values"},
		{"long.csv", "a,b\n1,2\n1,2,3\n", sources.Options{}, ":3: the header has 2 values"},
		{"row-names.csv", "a,b\n1,2,3\n4,5,6\n7,8,9\n", sources.Options{}, ":2: the header has 2 values"},
		{"both.csv", "a;b,c\n1;2,3\n", sources.Options{}, ":1: the delimiter is ambiguous"},
		{"title-or-header.csv", "text\nyes, sir\nno, sir\n", sources.Options{}, ":1: it is ambiguous whether"},
		{"joined.tsv", clean + "\ufeff" + clean, sources.Options{}, ":5: the header comes again"},
		{"twins.csv", "a,a\n1,2\n", sources.Options{}, `:1: two columns are called "a"`},
		{"numbers.csv", "1,2.5\n3,4\n", sources.Options{}, ":1: the first row holds only numbers"},
		{"open.csv", "a,b\n1,2\n3,\"x\n4,5\n", sources.Options{}, ":3: a quote is never closed"},
		{"stray.csv", "a,b\n\"x\"y,2\n", sources.Options{}, ":2: text follows a closing quote"},
		{"latin.tsv", encoded(charmap.Windows1252, clean), sources.Options{}, ":2: the byte 0xEF is not UTF-8"},
		{"wrong.tsv", "a\tb\n\x81 \t1\n", sources.Options{Encoding: "shift_jis"}, ":2: bytes that are not shift_jis"},
		{"zeros.tsv", clean + clean[12:] + clean[12:] + strings.Repeat("\x00", 99), sources.Options{}, ":11: a zero byte"},
		{"blank.tsv", "\n \n", sources.Options{}, " is empty"},
		{"cut.tsv.gz", gzipped(clean)[:40], sources.Options{}, " is truncated"},
		{"cut.tsv.zst", zstded(clean)[:30], sources.Options{}, " is truncated"},
		{"cut-late.tsv.gz", gzipped(clean + strings.Repeat("a\tb\n", 1e5))[:300], sources.Options{}, " is truncated"},
		{"cut-utf16.tsv", wide[:len(wide)-1], sources.Options{}, " is truncated"},
		{"half-pair.tsv", wide + "\x00\xdc", sources.Options{}, " is corrupt"},
		{"flipped.tsv.gz", string(flipped), sources.Options{}, " is corrupt"},
		{"line.tsv", clean + strings.Repeat("x", 21) + "\t\n", short, ":5: the line or record is longer than 20 B"},
		{"endless.gz", gzipped(strings.Repeat("x", 1<<20)), short, ":1: the line or record is longer"},
		{"tag.tsv", clean, sources.Options{Tag: "wrd"}, `: there is no column "wrd" for ` + "`tag`" + `: did you mean "word"?`},
		{"layout.tsv", clean, sources.Options{Layout: "sequences"}, `: text has no layout "sequences"`},
	} {
		t.Run(c.name, func(t *testing.T) {
			_, err := read(t, t.TempDir(), c.name, c.content, c.options)
			st.Refused(t, err, c.name+c.want)
		})
	}
}

func TestASkippedTitleIsLogged(t *testing.T) {
	var log strings.Builder
	path := st.Write(t, t.TempDir(), "a.tsv", "My lexicon\n\n"+clean)
	_, err := st.Drain(sources.Open(t.Context(), []string{path}, sources.Options{Log: slog.New(slog.NewTextHandler(&log, nil))}))
	if err != nil || !strings.Contains(log.String(), "a.tsv: taking line 3 as the header") {
		t.Errorf("got %v and the log %q", err, &log)
	}
}

func TestTruncatedWhileBeingRead(t *testing.T) {
	path := st.Write(t, t.TempDir(), "a.tsv", clean+strings.Repeat("a\tb\n", 9999))
	source, err := sources.Open(t.Context(), []string{path}, sources.Options{})
	st.Check(t, err)
	defer source.Close()
	st.Check(t, os.Truncate(path, 20))
	st.Refused(t, source.Read(t.Context(), []int64{9000}, new(pipe.Batch)), "a.tsv was truncated")
}

func TestRecordsThatCrossAStreamsWindows(t *testing.T) {
	var content strings.Builder
	content.WriteString("n,text\n")
	for i := range 9000 {
		fmt.Fprintf(&content, "%d,\"é\n%s\"\n", i, strings.Repeat("x\n", i%40))
	}
	rows, err := read(t, t.TempDir(), "a.csv", content.String(), sources.Options{})
	st.Check(t, err)
	st.Equal(t, rows[8961:8962], `8961: n="8961" text="é\nx\n"`)

	path := st.Write(t, t.TempDir(), "a.csv", content.String()+"1\n")
	_, err = st.Drain(sources.Open(t.Context(), []string{path}, sources.Options{Stream: true}))
	st.Refused(t, err, fmt.Sprintf("a.csv:%d: the header has 2", strings.Count(content.String(), "\n")+1))
}

func TestAnyTableSurvivesAnotherWriter(t *testing.T) {
	dir := t.TempDir()
	value := rapid.StringOfN(rapid.RuneFrom([]rune("ab é\"\n\t,;|#{")), 0, 6, -1)
	rapid.Check(t, func(t *rapid.T) {
		var content strings.Builder
		w := csv.NewWriter(&content)
		w.Comma, w.UseCRLF = rapid.SampledFrom([]rune(",;\t")).Draw(t, "delimiter"), rapid.Bool().Draw(t, "crlf")
		table := rapid.SliceOfN(rapid.SliceOfN(value, 3, 3), 0, 8).Draw(t, "table")
		st.Check(t, w.WriteAll(slices.Insert(slices.Clone(table), 0, []string{"x", "y", "z"})))
		var want []string
		for _, row := range table {
			if strings.TrimSpace(strings.Join(row, "")) != "" {
				want = append(want, fmt.Sprintf("%d: x=%q y=%q z=%q", len(want), row[0], row[1], row[2]))
			}
		}
		rows, err := read(t, dir, "a.csv", content.String(), sources.Options{})
		st.Check(t, err)
		st.Equal(t, rows, want...)
	})
}

// FuzzText holds that any bytes are either refused at open, by name, or give rows that can all be read.
func FuzzText(f *testing.F) {
	for i, seed := range []string{clean, "T x\n\na;b\n\"1\"\"\r\n\";2\r", gzipped(clean), zstded(clean), "\xff\xfea\x00\t\x00b\x00", `[{"a":[[1,null]],"b":{"c":"\ud83d\ude00"}}]`} {
		f.Add(seed, uint8(i))
	}
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, content string, kind uint8) {
		path := st.Write(t, dir, []string{"f.tsv", "f.csv", "f.txt", "f.jsonl"}[kind%4], content)
		options := sources.Options{Log: slog.New(slog.DiscardHandler), Limits: sources.Limits{Line: 1 << 12, Chunk: 1 << 23}, Stream: kind&4 != 0}
		source, err := sources.Open(t.Context(), []string{path}, options)
		if err != nil {
			st.Refused(t, err, path)
		} else if _, err := st.Drain(source, nil); err != nil && !options.Stream {
			st.Refused(t, err, path, "outside the range")
		}
	})
}

func TestATitleAsWideAsTheTableIsNotTakenForTheHeader(t *testing.T) {
	dir, table := t.TempDir(), with("\t", ",")
	for _, title := range []string{"Lexicon, 2024", "My lexicon, revised"} {
		_, err := read(t, dir, "a.csv", title+"\n\n"+table, sources.Options{})
		st.Refused(t, err, "a.csv:1", "a title above line 3", "`skip_lines` to 0 or 2")
		rows, err := read(t, dir, "a.csv", title+"\n\n"+table, sources.Options{SkipLines: new(2)})
		st.Check(t, err)
		st.Equal(t, rows, cleanRows...)
	}
	rows, err := read(t, dir, "a.csv", "a,b\n\nx,y\nz,w\n", sources.Options{})
	st.Check(t, err)
	st.Equal(t, rows, `0: a="x" b="y"`, `1: a="z" b="w"`)
}
