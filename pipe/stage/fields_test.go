package stage_test

import (
	"math"
	"strconv"
	"testing"

	"github.com/gopipe/gopipe/pipe"
	"github.com/gopipe/gopipe/pipe/internal/pipetest"
	"github.com/gopipe/gopipe/pipe/stage"
)

func TestSelectAndRename(t *testing.T) {
	source := rows(t, map[string]any{"a": 1, "b": "x", "c": 3})
	expectRows(t, source, training(stage.Rename{"a": "b", "b": "a"}, stage.Select{"a", "b"}), "0 a=[x] b=[1]")
	expectError(t, source, training(stage.Rename{"a": "c"}), `two fields would be called "c"`)
	expectError(t, source, training(stage.Select{"a", "a"}), "twice")
	expectError(t, source, training(stage.Select{"A"}), `did you mean "a"`)
}

func TestCastConvertsExactlyOrNamesTheValue(t *testing.T) {
	for _, c := range []struct {
		value       any
		cast        stage.Cast
		want, fault string
	}{
		{" 007 ", stage.Cast{Type: "int32"}, "[7]", ""},
		{"3.0", stage.Cast{Type: "int32"}, "[3]", ""},
		{"18446744073709551615", stage.Cast{Type: "uint64"}, "[18446744073709551615]", ""},
		{"-1.5e2", stage.Cast{Type: "float32"}, "[-150]", ""},
		{"TRUE", stage.Cast{Type: "bool"}, "[1]", ""},
		{"1 2  3", stage.Cast{Type: "int64", Sequence: true}, "[1 2 3]", ""},
		{"[1,2, 3]", stage.Cast{Type: "int64", Sequence: true}, "[1 2 3]", ""},
		{"", stage.Cast{Type: "int64", Sequence: true}, "[]", ""},
		{[]string{"1", "2"}, stage.Cast{Type: "float64"}, "[1 2]", ""},
		{[][]int16{{1, -2}}, stage.Cast{Type: "float32"}, "[1 -2]", ""},
		{[]bool{true, false}, stage.Cast{Type: "int32"}, "[1 0]", ""},
		{"", stage.Cast{Type: "int32"}, "", `"" is not a number`},
		{"1,5", stage.Cast{Type: "float32", Sequence: true}, "", `"1,5" is not a number`},
		{"[1,,2]", stage.Cast{Type: "int32", Sequence: true}, "", "is not a number"},
		{"1_000", stage.Cast{Type: "float32"}, "", "is not a number"},
		{"1e39", stage.Cast{Type: "float32"}, "", "is not a number"},
		{"9007199254740993.0", stage.Cast{Type: "int64"}, "", "is not a number"},
		{"NaN", stage.Cast{Type: "float32"}, "", "holds NaN"},
		{"3", stage.Cast{Type: "int32", Classes: 3}, "", "label 3"},
		{1.5, stage.Cast{Type: "int32"}, "", "int32 cannot hold 1.5"},
		{math.NaN(), stage.Cast{Type: "int64"}, "", "cannot hold NaN"},
		{256, stage.Cast{Type: "uint8"}, "", "cannot hold 256"},
		{-1, stage.Cast{Type: "uint64"}, "", "cannot hold -1"},
		{uint64(1 << 63), stage.Cast{Type: "int64"}, "", "cannot hold"},
		{2, stage.Cast{Type: "bool"}, "", "bool cannot hold 2"},
	} {
		c.cast.Field = "x"
		if source := pipetest.Column(t, "x", c.value); c.fault == "" {
			expectRows(t, source, training(c.cast), "t0 x="+c.want)
		} else {
			expectError(t, source, training(c.cast), `example "t0" (row 0), field "x"`, c.fault)
		}
	}
	expectError(t, pipetest.Column(t, "x", 1), training(stage.Cast{Field: "x", Type: "flaot32"}), `did you mean "float32"`)
	expectError(t, pipetest.Column(t, "x", 1), training(stage.Cast{Field: "x", To: "float32"}), "cast needs a type")
}

func FuzzCastText(f *testing.F) {
	for _, text := range []string{"12", "[1, 2]", "-0.0", "1e3 4"} {
		f.Add(text, true)
	}
	f.Fuzz(func(t *testing.T, text string, sequence bool) {
		options := training(stage.Cast{Field: "x", Type: "int32", Sequence: sequence})
		options.Invalid = pipe.Skip
		got := pipetest.Must(pipetest.Rows(t, pipetest.Column(t, "x", text, "5"), options))(t)
		pipetest.Contains(t, got, "t1 x=[5]")
		if n, err := strconv.ParseInt(text, 10, 32); err == nil {
			pipetest.Contains(t, got, "t0 x=["+strconv.Itoa(int(n))+"]")
		}
	})
}
