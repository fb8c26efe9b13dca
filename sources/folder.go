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
func folderFiles(dir string) ([]string, error) {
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
		return plainFolderFiles(dir)
	}
	files := make([]string, len(saved.Files))
	for i, file := range saved.Files {
		files[i] = filepath.Join(dir, file.Name)
	}
	return files, nil
}

var (
	notData   = regexp.MustCompile(`(?i)^[._]|^(readme|licen[cs]e|copying|notice)(\.|$)|^dataset_infos?\.json$|\.(md|lock|crc|py|sh|ya?ml)$`)
	splitWord = regexp.MustCompile(`(?i)(?:^|[^a-z])(train|test|dev|val|valid|validation|eval)(?:[^a-z]|$)`)
)

func plainFolderFiles(dir string) ([]string, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, unreadable(dir, err)
	}
	var files, folders, splits []string
	for _, entry := range entries {
		name := entry.Name()
		if notData.MatchString(name) {
			continue
		}
		path := filepath.Join(dir, name)
		if info, err := os.Stat(path); err == nil && info.IsDir() {
			folders = append(folders, name)
			continue
		}
		files = append(files, path)
		if word := splitWord.FindStringSubmatch(name); word != nil && !slices.Contains(splits, word[1]) {
			splits = append(splits, word[1])
		}
	}
	switch {
	case len(folders) > 0:
		return nil, fmt.Errorf("%s holds the folders %s: name one, or give a glob such as %s",
			dir, strings.Join(folders[:min(len(folders), 8)], ", "), filepath.Join(dir, "**", "*.parquet"))
	case len(splits) > 1:
		return nil, fmt.Errorf("%s holds files of the splits %s: give a glob, such as %s",
			dir, strings.Join(splits, ", "), filepath.Join(dir, "*"+splits[0]+"*"))
	case len(files) == 0:
		return nil, fmt.Errorf("the folder %s is empty of data files: check the path", dir)
	}
	slices.SortFunc(files, compareNaturally)
	return files, nil
}
