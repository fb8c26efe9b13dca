// Package examples holds the examples that `gopipe init` writes.
package examples

import "embed"

// Files has a folder an example, with its pipeline.yaml, its data and the data's licence.
//
//go:embed g2p
var Files embed.FS
