// Package sources opens files, globs and folders as a [pipe.Source], recognising each file by its content.
//
// Formats register themselves as image formats do, so a program links only those that it imports:
//
//	import (
//		_ "github.com/gopipe/gopipe/hdf"
//		_ "github.com/gopipe/gopipe/sources/arrow"
//		_ "github.com/gopipe/gopipe/sources/parquet"
//		_ "github.com/gopipe/gopipe/sources/text"
//	)
//
// [Concat], [Zip] and [Mix] combine sources. A [Spec] describes all of this as data, and is what
// a pipeline file's `source:` holds.
package sources
