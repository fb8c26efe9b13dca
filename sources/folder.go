package sources

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// folderFiles lists the data files of a folder.
func folderFiles(dir string) ([]file, error) {
	var saved struct {
		Splits []string `json:"splits"`
		Files  []struct {
			Name string `json:"filename"`
		} `json:"_data_files"`
		Indices []any `json:"_indices_data_files"`
	}
	for _, name := range []string{"dataset_dict.json", "state.json"} {
		path := filepath.Join(dir, name)
		content, err := os.ReadFile(path)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return nil, unreadable(path, err)
		}
		if err := json.Unmarshal(content, &saved); err != nil {
			return nil, fmt.Errorf("%s is corrupt (%w): save the dataset again", path, err)
		}
	}
	switch {
	case len(saved.Splits) > 0:
		return nil, fmt.Errorf("%s holds the splits %s: name one, such as %s", dir, strings.Join(saved.Splits, ", "), filepath.Join(dir, saved.Splits[0]))
	case len(saved.Indices) > 0:
		return nil, fmt.Errorf("%s selects its rows through an index file: call flatten_indices() and save the dataset again", dir)
	case len(saved.Files) == 0:
		files, err := plainFolderFiles(dir, nil)
		if err == nil && len(files) == 0 {
			err = fmt.Errorf("the folder %s is empty of data files: check the path", dir)
		}
		return files, err
	}
	files := make([]file, len(saved.Files))
	for i, listed := range saved.Files {
		files[i].path = filepath.Join(dir, listed.Name)
	}
	return files, nil
}

var (
	notData   = regexp.MustCompile(`(?i)^[._]|^(readme|licen[cs]e|copying|notice)(\.|$)|^dataset_infos?\.json$|\.(md|lock|crc|py|sh|ya?ml)$`)
	splitWord = regexp.MustCompile(`(?i)(?:^|[^a-z])(train|test|dev|val|valid|validation|eval)(?:[^a-z]|$)`)
)

func plainFolderFiles(dir string, partitions []partition) ([]file, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, unreadable(dir, err)
	}
	slices.SortFunc(entries, func(a, b os.DirEntry) int { return compareNaturally(a.Name(), b.Name()) })
	var files []file
	var folders, splits []string
	for _, entry := range entries {
		name, path := entry.Name(), filepath.Join(dir, entry.Name())
		if notData.MatchString(name) {
			continue
		}
		if word := splitWord.FindStringSubmatch(name); word != nil && !slices.Contains(splits, word[1]) {
			splits = append(splits, word[1])
		}
		if info, err := os.Stat(path); err != nil || !info.IsDir() {
			files = append(files, file{path, partitions})
		} else if part, ok := partitionOf(name); !ok {
			folders = append(folders, name)
		} else if inside, err := plainFolderFiles(path, append(slices.Clone(partitions), part)); err != nil {
			return nil, err
		} else {
			files = append(files, inside...)
		}
	}
	switch {
	case len(folders) > 0:
		return nil, fmt.Errorf("%s holds the folders %s: name one, or give a glob such as %s",
			dir, strings.Join(folders[:min(len(folders), 8)], ", "), filepath.Join(dir, "**", "*.parquet"))
	case len(splits) > 1:
		return nil, fmt.Errorf("%s holds the splits %s: give a glob, such as %s",
			dir, strings.Join(splits, ", "), filepath.Join(dir, "*"+splits[0]+"*"))
	}
	return files, nil
}
