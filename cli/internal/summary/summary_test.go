package summary

import (
	"math"
	"slices"
	"testing"

	"github.com/gopipe/gopipe/pipe"
)

// summarize takes the values of one field, in batches of the given size.
func summarize(t *testing.T, size int, values ...any) *Summary {
	t.Helper()
	var (
		examples []pipe.Example
		ids      []int64
		batch    pipe.Batch
	)
	for i, value := range values {
		examples, ids = append(examples, pipe.Example{Fields: map[string]any{"x": value}}), append(ids, int64(i))
	}
	source, err := pipe.NewMemory(nil, examples...)
	if err != nil {
		t.Fatal(err)
	}
	s := New(source.Fields())
	for some := range slices.Chunk(ids, size) {
		if err := source.Read(t.Context(), some, &batch); err != nil {
			t.Fatal(err)
		}
		s.Add(&batch)
	}
	return s
}

func TestChecksumFollowsContentAlone(t *testing.T) {
	seen := map[string][]any{}
	for _, values := range [][]any{
		{[]int32{1, 2}, []int32{3}}, {[]int32{1}, []int32{2, 3}}, {[]int32{3}, []int32{1, 2}}, {[]uint32{1, 2}, []uint32{3}},
		{[]int32{1}, []int32{}}, {[]int32{1}, nil}, {[]int32{1}, []int32{0}}, {"ab", "c"}, {"a", "bc"}, {"a", ""}, {"a", nil},
	} {
		sum := summarize(t, 1, values...).Checksum()
		if padded := summarize(t, 2, values...).Checksum(); padded != sum {
			t.Errorf("the checksum of %v depends on batching", values)
		}
		if other, ok := seen[sum]; ok {
			t.Errorf("%#v and %#v have one checksum", values, other)
		}
		seen[sum] = values
	}
	if summarize(t, 2, "a", "b").Checksum() != summarize(t, 2, []string{"a"}, []string{"b"}).Checksum() {
		t.Error("a string and a sequence of one string differ")
	}
}

func TestRangeLeavesOutPaddingAndNonFiniteValues(t *testing.T) {
	field := summarize(t, 2, []float64{math.NaN(), 7, math.Inf(-1)}, []float64{2.5}).Fields[0]
	if field.Range() != "2.5 to 7" || field.NonFinite != 2 {
		t.Errorf("got %s and %d that are not finite", field.Range(), field.NonFinite)
	}
}

func TestHistogram(t *testing.T) {
	h := Histogram{1: 4, 3: 1, 4: 2, 7: 1}
	if got, want := h.Bins(3), []Bin{{1, 3, 5}, {4, 6, 2}, {7, 7, 1}}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	if h.Percentile(50) != 1 || h.Percentile(51) != 3 {
		t.Errorf("the middle is %d and %d", h.Percentile(50), h.Percentile(51))
	}
}
