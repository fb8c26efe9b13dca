// Package config reads YAML into values that remember where they were written, so that every
// error can name a file and a line, or the --set flag that the value came from.
//
// Nodes never change. An alias shares its anchor's value, and [Node.Set] copies the path that it
// alters, so an override reaches exactly one place.
package config
