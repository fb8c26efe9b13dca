// Command gpu is gopipe with text formats only. It builds without cgo, so that check.sh can be carried to a
// machine that has a GPU but neither Go nor libhdf5.
package main

import (
	"github.com/gopipe/gopipe/cli"
	_ "github.com/gopipe/gopipe/cpu"
	_ "github.com/gopipe/gopipe/cuda"
	_ "github.com/gopipe/gopipe/sources/text"
)

func main() { cli.Main() }
