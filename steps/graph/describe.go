package graph

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"reflect"
	"slices"
	"strings"
	"text/tabwriter"
)

// Describe writes a table of the fields that the graph reads and of its nodes, with shapes and parameters.
func (g *Graph) Describe(w io.Writer) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "node\tshape\tparameters")
	for _, f := range g.Fields() {
		fmt.Fprintf(table, "%s\t%v\t(data)\n", plain(f.Name), plain(g.named[f.Name].String()))
	}
	total, untrained := 0, g.Untrained()
	for _, name := range g.listed {
		count, note := 0, ""
		for _, p := range g.params {
			if p.owner == name {
				count += p.Len()
			}
		}
		if slices.Contains(untrained, name) {
			note = " (no loss depends on them)"
		}
		total += count
		fmt.Fprintf(table, "%s\t%v\t%d%s\n", plain(name), plain(g.named[name].String()), count, note)
	}
	fmt.Fprintf(table, "total\t\t%d\n", total)
	return table.Flush()
}

// plain escapes what a terminal would act on.
func plain(text string) string {
	quoted := fmt.Sprintf("%q", text)
	return strings.ReplaceAll(quoted[1:len(quoted)-1], `\"`, `"`)
}

// Untrained returns the nodes with parameters that no loss depends on.
func (g *Graph) Untrained() []string {
	return slices.DeleteFunc(slices.Clone(g.listed), func(name string) bool {
		return !slices.ContainsFunc(g.params, func(p *Param) bool { return p.owner == name && p.losses == 0 })
	})
}

// Settings returns each node's op with its settings as text, by which two graphs can be compared.
func (g *Graph) Settings() map[string]string { return maps.Clone(g.settings) }

// settingsOf leaves out zero settings, so that a new optional one changes no stored text.
func settingsOf(op Op) string {
	var settings map[string]any
	if text, err := json.Marshal(op); err == nil && json.Unmarshal(text, &settings) == nil {
		maps.DeleteFunc(settings, func(_ string, v any) bool { return v == nil || reflect.ValueOf(v).IsZero() })
	}
	name := reflect.Indirect(reflect.ValueOf(op)).Type().Name()
	return name + strings.TrimPrefix(fmt.Sprint(settings), "map")
}
