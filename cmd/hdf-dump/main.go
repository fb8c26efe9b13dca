// Hdf-dump converts any source, or a dataset of a pipeline file, to RETURNN's HDF layout.
//
// It takes the arguments of RETURNN's hdf_dump.py. Run "hdf-dump --help" for them.
package main

import (
	"os"

	"github.com/gopipe/gopipe/internal/console"
	_ "github.com/gopipe/gopipe/sources/arrow"
	_ "github.com/gopipe/gopipe/sources/parquet"
	_ "github.com/gopipe/gopipe/sources/text"
)

func main() { os.Exit(console.Execute(newCommand())) }
