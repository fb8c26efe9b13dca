package config_test

import (
	"fmt"

	"github.com/gopipe/gopipe/internal/config"
)

func ExampleNode_Decode() {
	root, err := config.Parse("pipeline.yaml", []byte("order: bucket\nsorce: train.hdf\n"))
	if err != nil {
		panic(err)
	}
	var dataset struct {
		Source string `yaml:"source"`
		Order  string `yaml:"order"`
	}
	fmt.Println(root.Decode(&dataset))
	// Output: pipeline.yaml:2: unknown key "sorce": did you mean "source"?
}
