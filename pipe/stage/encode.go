package stage

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"unicode/utf8"

	"github.com/gopipe/gopipe/internal/room"
	"github.com/gopipe/gopipe/internal/suggest"
	"github.com/gopipe/gopipe/pipe"
	"github.com/gopipe/gopipe/pipe/internal/tokens"
)

// Encode turns text, or a list of texts, into a sequence of int32 ids with Classes and Labels.
// On a field of ids with labels it maps each label to the vocabulary's; without a vocabulary it
// keeps the ids, and adds <bos> and <eos> to the labels.
type Encode struct {
	Field string `yaml:"field"`
	// To names the result, if it is not to replace Field.
	To string `yaml:"to"`
	// Vocab is the vocabulary. A pipeline file gives its VocabName.
	Vocab     *Vocab `yaml:"-"`
	VocabName string `yaml:"vocab"`
	// Prepend and Append may be "bos" or "eos".
	Prepend string `yaml:"prepend"`
	Append  string `yaml:"append"`
	// Unknown is "unk" to replace and count tokens outside the vocabulary, the default where it
	// has <unk>, or "invalid" to treat their examples as invalid.
	Unknown string `yaml:"unknown"`
}

// Resolve implements Resolver.
func (e *Encode) Resolve(env *Env) error {
	if e.VocabName == "" {
		return nil
	}
	if e.Vocab = env.Vocabs[e.VocabName]; e.Vocab == nil {
		return fmt.Errorf("there is no vocabulary %q under vocabs: %s", e.VocabName, suggest.Fix(e.VocabName, slices.Collect(maps.Keys(env.Vocabs))))
	}
	e.Vocab.dir = env.Dir
	Shared(env, "vocabs."+e.VocabName, e.Vocab)
	return nil
}

// NeedsTraining implements Learner.
func (e Encode) NeedsTraining() bool { return e.Vocab != nil && e.Vocab.needsTraining() }

// Bind implements pipe.Stage.
func (e Encode) Bind(ctx context.Context, v *pipe.View) error {
	input, err := v.Field(e.Field)
	if err = cmp.Or(err, oneOf("prepend", e.Prepend, "bos", "eos"), oneOf("append", e.Append, "bos", "eos"), oneOf("unknown", e.Unknown, "unk", "invalid")); err != nil {
		return err
	}
	isText := input.Type == pipe.String
	if !isText && (!input.Type.IsInteger() || len(input.Labels) == 0 || len(input.Shape) > 0) {
		return fmt.Errorf("field %q is %s without labels, and encode takes text or labelled ids: name another field", e.Field, input.Signature())
	}
	vocab := e.Vocab
	if vocab == nil {
		if isText {
			return errors.New("encode needs a vocab for text: name one of vocabs")
		}
		vocab = &Vocab{Labels: input.Labels, Add: []string{"bos", "eos"}}
	}
	words, err := vocab.load(ctx, v, e.sharingFields(v))
	var coder *encoder
	if err == nil {
		coder, err = e.encoder(words)
	}
	if err != nil {
		return fmt.Errorf("vocabulary %q: %w", cmp.Or(e.VocabName, e.Field), err)
	}
	derived := pipe.Derivation{
		From:   []string{e.Field},
		Field:  pipe.Field{Name: cmp.Or(e.To, e.Field), Type: pipe.Int32, Sequence: true, Classes: len(words.labels), Labels: words.labels, Split: words.split},
		Apply:  coder.encodeText,
		Recipe: fmt.Sprint("encode ", words.recipe, coder.prefix, coder.suffix, coder.unknown),
	}
	if !isText {
		derived.Apply = coder.encodeLabels
		derived.Length = func(steps int32) int32 { return steps + int32(len(coder.prefix)+len(coder.suffix)) }
		if e.Vocab == nil {
			derived.Field.Split = input.Split
		}
	}
	return derived.Bind(ctx, v)
}

// sharingFields lists the fields that this stage and later ones encode with the same vocabulary.
func (e Encode) sharingFields(v *pipe.View) []string {
	fields := []string{e.Field}
	for _, stage := range v.Later() {
		later, ok := stage.(Encode)
		if pointer, isPointer := stage.(*Encode); isPointer {
			later, ok = *pointer, true
		}
		if ok && later.Vocab == e.Vocab && !slices.Contains(fields, later.Field) {
			fields = append(fields, later.Field)
		}
	}
	return fields
}

// encoder is an Encode with its ids looked up.
type encoder struct {
	*lexicon
	prefix, suffix []int32
	unknown        int32
	unknownCount   string
	unknownFix     string
}

func (e Encode) encoder(words *lexicon) (*encoder, error) {
	coder := &encoder{lexicon: words, unknown: noID, unknownCount: fmt.Sprintf("tokens of %s replaced by <unk>", e.Field)}
	for _, name := range []string{e.Prepend, e.Append, e.Unknown} {
		if name != "" && name != "invalid" && words.special(name) == noID {
			return nil, fmt.Errorf("it has no <%s>: give it add: [%s]", name, name)
		}
	}
	if e.Prepend != "" {
		coder.prefix = []int32{words.special(e.Prepend)}
	}
	if e.Append != "" {
		coder.suffix = []int32{words.special(e.Append)}
	}
	if coder.unknownFix = "add it, or let <unk> stand for it"; words.special("unk") != noID {
		coder.unknownFix = "let <unk> stand for it with unknown: unk (for predict, --allow-unknown)"
	}
	if e.Unknown != "invalid" {
		coder.unknown = words.special("unk")
	}
	return coder, nil
}

type encodeScratch struct {
	tokens.Splitter
	ids     []int32
	token   []byte
	numbers []int64
	// lossy lists the rows whose ids do not spell their text.
	lossy []int
}

// Reserve implements room.Reserver.
func (s *encodeScratch) Reserve(scale room.Scale) {
	s.Splitter.Reserve(scale)
	s.ids, s.lossy = room.Times(s.ids, scale.Content), room.For(s.lossy, scale.Rows)
	// The first batch may have had no lossy row, whose text token takes.
	const rowBytes = 512
	s.token, s.numbers = room.For(room.Longer(s.token, scale.Longest), rowBytes), room.Longer(s.numbers, scale.Longest)
}

func (s *encodeScratch) markLossy(row int) {
	if n := len(s.lossy); n == 0 || s.lossy[n-1] != row {
		s.lossy = append(s.lossy, row)
	}
}

func (e *encoder) encodeText(in []*pipe.Column, out *pipe.Column, rows *pipe.Rows) error {
	text := in[0]
	return e.encodeRows(text, out, rows, func(s *encodeScratch, row int) {
		for j := range int(text.Lengths[row]) * text.StepSize() {
			value := text.TextAt(row, j)
			if !utf8.Valid(value) {
				rows.Reject(row, "%.40q is not UTF-8; convert the data", value)
				return
			}
			if e.split == pipe.BPE && bytes.Contains(value, []byte("@@")) {
				s.markLossy(row)
			}
			for _, token := range e.cut(&s.Splitter, value) {
				e.appendToken(s, token, rows, row)
			}
		}
	})
}

func (e *encoder) encodeLabels(in []*pipe.Column, out *pipe.Column, rows *pipe.Rows) error {
	labels := in[0].Labels
	return e.encodeRows(in[0], out, rows, func(s *encodeScratch, row int) {
		if _, lossy := in[0].Original(row); lossy {
			s.markLossy(row)
		}
		s.numbers = pipe.AppendRow(s.numbers[:0], in[0], row)
		for step, label := range s.numbers {
			if label < 0 || label >= int64(len(labels)) {
				rows.Reject(row, "label %d at step %d is outside the vocabulary (0 to %d); repair the data", label, step, len(labels)-1)
				return
			}
			s.token = append(s.token[:0], labels[label]...)
			e.appendToken(s, s.token, rows, row)
		}
	})
}

// encodeRows lays out the ids that appendIDs adds to the scratch memory for each row.
func (e *encoder) encodeRows(in, out *pipe.Column, rows *pipe.Rows, appendIDs func(s *encodeScratch, row int)) error {
	s := pipe.Scratch[encodeScratch](rows)
	s.ids, s.lossy = s.ids[:0], s.lossy[:0]
	for row := range out.Lengths {
		start := len(s.ids)
		s.ids = append(s.ids, e.prefix...)
		appendIDs(s, row)
		s.ids = append(s.ids, e.suffix...)
		out.Lengths[row] = int32(len(s.ids) - start)
	}
	out.Layout()
	ids, padded := s.ids, pipe.Values[int32](out)
	for row, n := range out.Lengths {
		ids = ids[copy(padded[row*out.Width:], ids[:n]):]
	}
	for _, row := range s.lossy {
		s.token = e.appendOriginal(s.token[:0], in, row)
		out.SetOriginal(row, s.token)
	}
	return nil
}

// appendOriginal appends the text of a row of the stage's input.
func (e *encoder) appendOriginal(text []byte, in *pipe.Column, row int) []byte {
	if in.Type != pipe.String {
		original, lossy := in.Original(row)
		if !lossy {
			original = in.Field.Text(pipe.AppendRow([]int32(nil), in, row))
		}
		return append(text, original...)
	}
	for j := range int(in.Lengths[row]) * in.StepSize() {
		if j > 0 && e.split != pipe.Chars {
			text = append(text, ' ')
		}
		text = append(text, in.TextAt(row, j)...)
	}
	return text
}

func (e *encoder) appendToken(s *encodeScratch, token []byte, rows *pipe.Rows, row int) {
	id := e.id(token)
	if id == noID {
		if id = e.unknown; id == noID {
			rows.Reject(row, "token %.40q is outside the vocabulary; %s", token, e.unknownFix)
			return
		}
		rows.Count(e.unknownCount, 1)
		s.markLossy(row)
	}
	s.ids = append(s.ids, id)
}
