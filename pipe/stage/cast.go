package stage

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"strconv"

	"github.com/gopipe/gopipe/internal/room"
	"github.com/gopipe/gopipe/pipe"
	"github.com/gopipe/gopipe/pipe/internal/tokens"
)

// Cast converts numbers, or text that spells them, to another type. A value that an integer type
// cannot hold exactly makes its example invalid.
type Cast struct {
	Field string `yaml:"field"`
	// To names the result, if it is not to replace Field.
	To string `yaml:"to"`
	// Type is a NumPy name, such as int32 or float32.
	Type string `yaml:"type"`
	// Sequence reads each text as several numbers, written "1 2 3" or "[1, 2, 3]".
	Sequence bool `yaml:"sequence"`
	// Classes declares the result to be ids from 0 to Classes-1.
	Classes int `yaml:"classes"`
}

type applyFunc = func(in []*pipe.Column, out *pipe.Column, rows *pipe.Rows) error

var casts = map[pipe.DType]func(Cast) applyFunc{
	pipe.Bool: castTo[uint8], pipe.Float32: castTo[float32], pipe.Float64: castTo[float64],
	pipe.Int8: castTo[int8], pipe.Int16: castTo[int16], pipe.Int32: castTo[int32], pipe.Int64: castTo[int64],
	pipe.Uint8: castTo[uint8], pipe.Uint16: castTo[uint16], pipe.Uint32: castTo[uint32], pipe.Uint64: castTo[uint64],
}

// Bind implements pipe.Stage.
func (c Cast) Bind(ctx context.Context, v *pipe.View) error {
	input, err := v.Field(c.Field)
	if err != nil {
		return err
	}
	output := pipe.Field{Name: cmp.Or(c.To, c.Field), Sequence: input.Sequence || c.Sequence, Shape: input.Shape, Classes: c.Classes}
	var names []string
	for dtype := range casts {
		if names = append(names, dtype.String()); dtype.String() == c.Type {
			output.Type = dtype
		}
	}
	switch {
	case c.Type == "":
		return errors.New("cast needs a type, as in type: float32; to: only names the new field")
	case output.Type == 0:
		return oneOf("type", c.Type, names...)
	case c.Sequence && (input.Type != pipe.String || len(input.Shape) > 0):
		return fmt.Errorf("sequence: true splits text, and field %q is %s: remove it", c.Field, input.Signature())
	case c.Classes < 0 || c.Classes > 0 && !output.Type.IsInteger():
		return errors.New("classes counts the ids of an integer field: give a positive number and an integer type")
	case output.Type.IsInteger() && (c.Classes == 0 || c.Classes == input.Classes):
		output.Classes, output.Labels, output.Split = input.Classes, input.Labels, input.Split
	}
	output.SampleRate = input.SampleRate
	derived := pipe.Derivation{From: []string{c.Field}, Field: output, Apply: casts[output.Type](c), Recipe: fmt.Sprint("cast ", c.Type, c.Sequence, c.Classes)}
	if !c.Sequence {
		derived.Length = pipe.SameLength
	}
	return derived.Bind(ctx, v)
}

// caster converts one batch to values of T. A bool is held as a uint8.
type caster[T pipe.Number] struct {
	tokens.Splitter
	values   []T
	signed   []int64
	unsigned []uint64
	floats   []float64
	text     []byte
	dtype    pipe.DType
}

// Reserve implements room.Reserver.
func (s *caster[T]) Reserve(scale room.Scale) {
	s.Splitter.Reserve(scale)
	s.values, s.text = room.Times(s.values, max(scale.Content, scale.PerRow)), room.Longer(s.text, scale.Longest)
	s.signed, s.unsigned, s.floats = room.Longer(s.signed, scale.Longest), room.Longer(s.unsigned, scale.Longest), room.Longer(s.floats, scale.Longest)
}

func castTo[T pipe.Number](c Cast) applyFunc {
	return func(in []*pipe.Column, out *pipe.Column, rows *pipe.Rows) error {
		s := pipe.Scratch[caster[T]](rows)
		s.values, s.dtype = s.values[:0], out.Type
		for row := range out.Lengths {
			start := len(s.values)
			if fault := s.appendRow(in[0], row, c.Sequence); fault != "" {
				rows.Reject(row, "%s", fault)
			}
			if c.Sequence {
				out.Lengths[row] = int32(len(s.values) - start)
			}
		}
		out.Type = pipe.TypeOf[T]()
		out.Layout()
		values := s.values
		for row := range out.Lengths {
			values = values[copy(pipe.RowValues[T](out, row), values):]
		}
		out.Type = s.dtype
		return nil
	}
}

// appendRow appends a value for each of a row's, and describes the first that does not fit.
func (s *caster[T]) appendRow(in *pipe.Column, row int, split bool) (fault string) {
	switch {
	case in.Type == pipe.String:
		for j := range int(in.Lengths[row]) * in.StepSize() {
			if !split {
				fault = cmp.Or(fault, s.parse(bytes.TrimSpace(in.TextAt(row, j))))
				continue
			}
			for _, word := range s.Words(s.withoutBrackets(in.TextAt(row, j))) {
				fault = cmp.Or(fault, s.parse(word))
			}
		}
		return fault
	case in.Type.IsFloat():
		s.floats = pipe.AppendRow(s.floats[:0], in, row)
		return appendExact(s, s.floats...)
	case in.Type == pipe.Uint64:
		s.unsigned = pipe.AppendRow(s.unsigned[:0], in, row)
		return appendExact(s, s.unsigned...)
	}
	s.signed = pipe.AppendRow(s.signed[:0], in, row)
	return appendExact(s, s.signed...)
}

func appendExact[T, From pipe.Number](s *caster[T], values ...From) (fault string) {
	rounds := s.dtype.IsFloat()
	for _, value := range values {
		result := T(value)
		s.values = append(s.values, result)
		exact := From(result) == value && (result < 0) == (value < 0) && (s.dtype != pipe.Bool || result <= 1)
		if !rounds && !exact && fault == "" {
			fault = fmt.Sprintf("%v cannot hold %v; cast to another type", s.dtype, value)
		}
	}
	return fault
}

// withoutBrackets turns "[1, 2]" into " 1  2 ". Without brackets a comma stays, and is refused: it may be a decimal one.
func (s *caster[T]) withoutBrackets(text []byte) []byte {
	text = bytes.TrimSpace(text)
	if len(text) < 2 || text[0] != '[' || text[len(text)-1] != ']' {
		return text
	}
	s.text = append(s.text[:0], text[1:len(text)-1]...)
	afterValue := false
	for i, char := range s.text {
		if char == ',' && afterValue {
			s.text[i], afterValue = ' ', false
		} else if char > ' ' {
			afterValue = true
		}
	}
	return s.text
}

func (s *caster[T]) parse(text []byte) (fault string) {
	switch {
	case s.dtype == pipe.Bool:
		if truth, err := strconv.ParseBool(string(text)); err == nil {
			if truth {
				return appendExact(s, int64(1))
			}
			return appendExact(s, int64(0))
		}
	case s.dtype.IsInteger():
		if n, err := strconv.ParseInt(string(text), 10, 64); err == nil {
			return appendExact(s, n)
		}
		if n, err := strconv.ParseUint(string(text), 10, 64); err == nil {
			return appendExact(s, n)
		}
	}
	bits := 64
	if s.dtype == pipe.Float32 {
		bits = 32
	}
	x, err := strconv.ParseFloat(string(text), bits)
	// ParseFloat also takes Go's own spellings. From 2^53 on, a float stands for several integers.
	if err == nil && !bytes.ContainsAny(text, "_xX") && (s.dtype.IsFloat() || math.Abs(x) < 1<<53) {
		return appendExact(s, x)
	}
	s.values = append(s.values, 0)
	return fmt.Sprintf("%.40q is not a number that %v holds; write it as 1234 or 12.5, use sequence: true for several", text, s.dtype)
}
