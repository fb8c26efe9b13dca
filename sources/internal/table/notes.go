package table

import (
	"encoding/json"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/gopipe/gopipe/pipe"
)

// notesKey is where a column's metadata keeps what a field has beyond its type.
const notesKey = "gopipe"

type notes struct {
	Classes    int        `json:"classes,omitempty"`
	Labels     []string   `json:"labels,omitempty"`
	Split      pipe.Split `json:"split,omitempty"`
	SampleRate int        `json:"sample_rate,omitempty"`
}

func notesOf(field pipe.Field) (arrow.Metadata, error) {
	text, err := json.Marshal(notes{field.Classes, field.Labels, field.Split, field.SampleRate})
	if err != nil || string(text) == "{}" {
		return arrow.Metadata{}, err
	}
	return arrow.NewMetadata([]string{notesKey}, []string{string(text)}), nil
}

func (l *leaf) applyNotes(metadata arrow.Metadata) {
	var n notes
	if text, ok := metadata.GetValue(notesKey); ok && json.Unmarshal([]byte(text), &n) == nil {
		l.Classes, l.Labels, l.Split, l.SampleRate = n.Classes, n.Labels, n.Split, n.SampleRate
	}
}

// classLabels returns the names of each ClassLabel feature that HF datasets has described, by field.
func classLabels(metadata arrow.Metadata) map[string][]string {
	var described struct {
		Info struct{ Features map[string]any }
	}
	text, _ := metadata.GetValue("huggingface")
	if json.Unmarshal([]byte(text), &described) != nil {
		return nil
	}
	labels := map[string][]string{}
	for name, feature := range described.Info.Features {
		collectLabels(labels, name, feature)
	}
	return labels
}

func collectLabels(labels map[string][]string, name string, feature any) {
	switch feature := feature.(type) {
	case []any:
		for _, item := range feature {
			collectLabels(labels, name, item)
		}
	case map[string]any:
		kind, typed := feature["_type"].(string)
		switch {
		case kind == "ClassLabel":
			names, _ := feature["names"].([]any)
			for _, label := range names {
				text, _ := label.(string)
				labels[name] = append(labels[name], text)
			}
		case typed:
			collectLabels(labels, name, feature["feature"])
		default:
			for member, inner := range feature {
				collectLabels(labels, name+"."+member, inner)
			}
		}
	}
}
