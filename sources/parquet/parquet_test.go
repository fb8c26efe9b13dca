package parquet_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"

	"github.com/gopipe/gopipe/pipe"
	"github.com/gopipe/gopipe/sources"
	st "github.com/gopipe/gopipe/sources/internal/sourcetest"
	_ "github.com/gopipe/gopipe/sources/parquet"
)

func TestMain(m *testing.M) { st.Main(m) }

func encode(t st.T, rows string, groupRows int64, codec compress.Compression) []byte {
	t.Helper()
	features := arrow.NewMetadata([]string{"huggingface"}, []string{`{"info":{"features":{"tokens":{"_type":"List","feature":{"_type":"ClassLabel","names":["O","B"]}}}}}`})
	schema := arrow.NewSchema([]arrow.Field{
		{Name: "id", Type: arrow.BinaryTypes.String, Nullable: true},
		{Name: "tokens", Type: arrow.ListOf(arrow.PrimitiveTypes.Int32), Nullable: true},
		{Name: "text", Type: arrow.StructOf(arrow.Field{Name: "de", Type: arrow.BinaryTypes.String, Nullable: true}), Nullable: true},
	}, &features)
	table, err := array.TableFromJSON(memory.DefaultAllocator, schema, []string{rows})
	st.Check(t, err)
	var out bytes.Buffer
	st.Check(t, pqarrow.WriteTable(table, &out, groupRows, parquet.NewWriterProperties(parquet.WithCompression(codec)), pqarrow.DefaultWriterProps()))
	return out.Bytes()
}

const sample = `[{"id":"a","tokens":[5,6],"text":{"de":"007"}},{"id":"größe/7"},{"id":"","tokens":[],"text":{}},{"id":"d","tokens":[7,null]}]`

func TestRowsNullsTagsAndLabels(t *testing.T) {
	path := st.Write(t, t.TempDir(), "a.bin", encode(t, sample, 3, compress.Codecs.Zstd))
	source, err := sources.Open(t.Context(), []string{path}, sources.Options{Tag: "id"})
	st.Check(t, err)
	st.Equal(t, source.Fields()[0].Labels, "O", "B")
	st.Equal(t, st.Read(t, source.(pipe.Projector).Project([]string{"text.de"}), 3, 0), "d: text.de=null", `a: text.de="007"`)
	rows, err := st.Drain(source, nil)
	st.Check(t, err)
	st.Equal(t, rows, `a: tokens=[5 6] text.de="007"`, "größe/7: tokens=null text.de=null", ": tokens=[] text.de=null", "d: tokens=[7 null] text.de=null")
}

// The budgets hold all the data, some row groups, and not even one.
func TestTheBudgetNeverChangesAShuffledEpoch(t *testing.T) {
	const n = 6000
	var rows []string
	for i := range n {
		rows = append(rows, fmt.Sprintf(`{"id":"u%d","tokens":[%d,%d],"text":{"de":"%s"}}`, i, i, -i, strings.Repeat("x", i%50)))
	}
	path := st.Write(t, t.TempDir(), "a.parquet", encode(t, "["+strings.Join(rows, ",")+"]", 500, compress.Codecs.Snappy))
	var ids []int64
	for _, i := range rand.New(rand.NewPCG(1, 2)).Perm(n) {
		ids = append(ids, int64(i))
	}
	for _, memory := range []sources.Bytes{0, 160 << 10, 4 << 10} {
		source, err := sources.Open(t.Context(), []string{path}, sources.Options{Tag: "id", Memory: memory})
		st.Check(t, err)
		source.(pipe.Lookahead).Expect(ids)
		for batch := range slices.Chunk(ids, 32) {
			for row, got := range st.Read(t, source, batch...) {
				i := int(batch[row])
				st.Equal(t, []string{got}, fmt.Sprintf("u%d: tokens=[%d %d] text.de=%q", i, i, -i, strings.Repeat("x", i%50)))
			}
		}
		st.Check(t, source.Close())
	}
}

func TestTruncation(t *testing.T) {
	whole := encode(t, sample, 3, compress.Codecs.Snappy)
	for _, size := range []int{3, 4, 20, len(whole) - 1} {
		_, err := sources.Open(t.Context(), []string{st.Write(t, t.TempDir(), "a.parquet", whole[:size])}, sources.Options{})
		st.Refused(t, err, "a.parquet is truncated")
	}
	path := st.Write(t, t.TempDir(), "a.parquet", whole)
	source, err := sources.Open(t.Context(), []string{path}, sources.Options{})
	st.Check(t, err)
	st.Check(t, os.Truncate(path, 10))
	_, err = st.Drain(source, nil)
	st.Refused(t, err, "a.parquet was truncated")
}

func TestDamageIsNeverACrash(t *testing.T) {
	dir, whole := t.TempDir(), encode(t, sample, 4, compress.Codecs.Uncompressed)
	for at := range whole {
		damaged := slices.Clone(whole)
		damaged[at] ^= []byte{0x7f, 0x80, 0x04}[at%3]
		st.Survives(t, st.Write(t, dir, "a.parquet", damaged))
	}
}

func FuzzOpen(f *testing.F) {
	f.Add(encode(f, sample, 4, compress.Codecs.Uncompressed))
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, content []byte) { st.Survives(t, st.Write(t, dir, "a.parquet", content)) })
}

// pyarrow wrote the file with write_page_checksum, uncompressed, with a dictionary for word and a page a row.
func TestPageChecksumsAreVerified(t *testing.T) {
	whole, err := os.ReadFile("testdata/checksums.parquet")
	st.Check(t, err)
	read := func(content []byte) ([]string, error) {
		return st.Drain(sources.Open(t.Context(), []string{st.Write(t, t.TempDir(), "a.parquet", content)}, sources.Options{}))
	}
	rows, err := read(whole)
	st.Check(t, err)
	st.Equal(t, rows, `0: word="one" ids=[1001]`, `1: word="two" ids=[1002 1003]`, `2: word="one" ids=[]`, `3: word="six" ids=[1004]`)
	for value, column := range map[string]string{"six": "word", "\xe9\x03\x00\x00": "ids", "\xec\x03\x00\x00": "ids"} {
		damaged := slices.Clone(whole)
		damaged[bytes.Index(whole, []byte(value))] ^= 1
		_, err := read(damaged)
		st.Refused(t, err, "a.parquet", "corrupt", "column "+column, "fails its checksum")
	}
}
