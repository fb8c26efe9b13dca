package ptx

import (
	"reflect"
	"testing"
)

func TestEntries(t *testing.T) {
	got := Entries(`
// .entry in_a_comment(.param .u32 x)
.func helper(.param .u32 x) { ret; }
.visible .entry mixed(
	.param .u64 .ptr .global .align 16 mixed_param_0, // one (of four)
	.param .f32 mixed_param_1,
	.param .align 8 .b8 mixed_param_2[24],
	.param .s32 mixed_param_3
) { ret; }
.entry empty() { ret; }
.entry bare { ret; }`)
	want := map[string][]Type{"mixed": {"u64", "f32", "struct", "s32"}, "empty": {}, "bare": {}}
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("got %v, want %v", got, want)
	}
}

func TestAccepts(t *testing.T) {
	for _, c := range []struct {
		parameter   Type
		bits        int
		float, want bool
	}{
		{"u32", 32, false, true}, {"s32", 32, false, true}, {"u32", 32, true, false}, {"u64", 32, false, false},
		{"f32", 32, true, true}, {"f32", 32, false, false}, {"b32", 32, true, true}, {"struct", 64, false, false},
	} {
		if got := c.parameter.Accepts(c.bits, c.float); got != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}
