package checkpoint

import (
	"bytes"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"testing"
)

var sample = Tensors{
	"b.weight": {"F32", []int{2, 1}, []byte{0, 0, 128, 63, 0, 0, 0, 64}},
	"a:step":   {"I32", []int{}, []byte{7, 0, 0, 0}},
}

func TestTensorsHaveTheBytesThatSafetensorsDefines(t *testing.T) {
	header := `{"a:step":{"dtype":"I32","shape":[],"data_offsets":[0,4]},"b.weight":{"dtype":"F32","shape":[2,1],"data_offsets":[4,12]}}       `
	want := "\x80\x00\x00\x00\x00\x00\x00\x00" + header + "\x07\x00\x00\x00\x00\x00\x80\x3f\x00\x00\x00\x40"
	file := bytes.Join(sample.File(), nil)
	if string(file) != want {
		t.Fatalf("got  %q\nwant %q", file, want)
	}
	if got, err := ParseTensors(file); err != nil || !reflect.DeepEqual(got, sample) {
		t.Errorf("read back %v and %v", got, err)
	}
	for n := range file {
		if _, err := ParseTensors(file[:n]); err == nil {
			t.Errorf("the first %d of %d bytes pass for a whole file", n, len(file))
		}
	}
}

func FuzzParseTensors(f *testing.F) {
	f.Add(bytes.Join(sample.File(), nil))
	f.Fuzz(func(t *testing.T, file []byte) {
		tensors, _ := ParseTensors(file)
		for name, tensor := range tensors {
			size := elementBytes
			for _, n := range tensor.Shape {
				size *= n
			}
			if size != len(tensor.Data) {
				t.Fatalf("%q has shape %v and %d bytes", name, tensor.Shape, len(tensor.Data))
			}
		}
	})
}

func TestAFailedSaveLeavesTheStoreAsItWas(t *testing.T) {
	store, files := Store(t.TempDir()), map[string]File{"model": {[]byte("wei"), []byte("ghts")}}
	if err := store.Save(5, files); err != nil {
		t.Fatal(err)
	}
	if err := store.Save(6, map[string]File{"model": files["model"], "no/such/folder": nil}); err == nil {
		t.Fatal("a file that cannot be written went unnoticed")
	}
	entries, _ := os.ReadDir(string(store))
	last, _ := os.ReadFile(filepath.Join(string(store), "last", "model"))
	if loaded, err := store.Load(5); err != nil || len(entries) != 2 || string(loaded["model"]) != "weights" || string(last) != "weights" {
		t.Errorf("the store holds %v; loading gives %q and %v", entries, loaded, err)
	}
}

func TestPruneRemovesOnlyOldCheckpoints(t *testing.T) {
	store := Store(t.TempDir())
	for _, name := range []string{"best", "step-1", "step-00000002.damaged-1", partialName} {
		if err := os.Mkdir(store.join(name), 0o777); err != nil {
			t.Fatal(err)
		}
	}
	for _, step := range []int{3, 20, 100_000_000} {
		if err := store.Save(step, nil); err != nil {
			t.Fatal(err)
		}
	}
	if err := store.Prune(2); err != nil {
		t.Fatal(err)
	}
	entries, _ := os.ReadDir(string(store))
	if steps, _ := store.Steps(); !slices.Equal(steps, []int{20, 100_000_000}) || len(entries) != 6 {
		t.Errorf("steps %v in %v", steps, entries)
	}
}
