package hdf

import (
	"context"
	"slices"
	"strings"

	"github.com/gopipe/gopipe/pipe"
)

// The objects of RETURNN's "next generation" layout.
const (
	streamNamesPath = "seq_names"
	streamsPath     = "streams"
)

// nextGeneration reads RETURNN's layout with a dataset for each sequence of each stream.
func (o *opening) nextGeneration(ctx context.Context) error {
	list, err := o.file.Array(streamNamesPath)
	if err != nil {
		return err
	}
	names := new(pipe.Strings)
	if err := list.AppendStrings(ctx, names); err != nil {
		return err
	}
	if err := o.nameExamples(names); err != nil {
		return err
	}
	streams, err := o.file.Members(streamsPath)
	if err != nil {
		return err
	}
	for _, stream := range streams {
		group := streamsPath + "/" + stream
		path := func(id int) string { return group + "/data/" + strings.ReplaceAll(names.At(id), "/", `\`) }
		if err := o.addScattered(ctx, stream, path, group+"/feature_names"); err != nil {
			return err
		}
	}
	return nil
}

// sequences reads a dataset an example.
func (o *opening) sequences(ctx context.Context) error {
	paths, err := o.file.Datasets(ctx, "")
	if err != nil {
		return err
	}
	names := packed(paths)
	if err := o.nameExamples(names); err != nil {
		return err
	}
	return o.addScattered(ctx, inputField, names.At, "")
}

// groups reads a group an example, whose datasets are its fields.
func (o *opening) groups(ctx context.Context) error {
	paths, err := o.file.Datasets(ctx, "")
	if err != nil {
		return err
	}
	var groups, members []string
	known := map[string]bool{}
	for _, path := range paths {
		slash := strings.LastIndexByte(path, '/')
		if slash < 0 {
			continue // A dataset in the root describes the file.
		}
		if group := path[:slash]; !known[group] {
			known[group], groups = true, append(groups, group)
		}
		if member := path[slash+1:]; !slices.Contains(members, member) {
			members = append(members, member)
		}
	}
	names := packed(groups)
	if err := o.nameExamples(names); err != nil {
		return err
	}
	for _, member := range members {
		member = strings.Clone(member)
		if err := o.addScattered(ctx, member, func(id int) string { return names.At(id) + "/" + member }, ""); err != nil {
			return err
		}
	}
	return nil
}

func packed(list []string) *pipe.Strings {
	texts := new(pipe.Strings)
	for _, text := range list {
		texts.AppendString(text)
	}
	return texts
}

func (o *opening) nameExamples(names *pipe.Strings) error {
	if names.Len() == 0 {
		return o.file.Errorf("", "it is empty, or has another layout: no example was found")
	}
	o.examples, o.tags = names.Len(), listedTags(names)
	return nil
}

func (o *opening) addScattered(ctx context.Context, name string, path func(id int) string, labelsPath string) error {
	if !o.wants(name) {
		return nil
	}
	values, err := o.file.Scattered(ctx, o.examples, path)
	if err != nil {
		return err
	}
	field := values.Field(name)
	if labelsPath != "" {
		if err := o.addLabels(ctx, &field, labelsPath); err != nil {
			return err
		}
	}
	o.add(field, values)
	return nil
}
