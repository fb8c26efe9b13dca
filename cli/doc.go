// Package cli is the gopipe command line.
//
// A program that registers ops, stages, extensions or formats of its own and then calls [Main] has
// all of gopipe's commands, with those parts available to its pipeline files.
package cli
