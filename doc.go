// Package gopipe loads a pipeline file and assembles what it describes.
//
// [Load] reads and checks the file without opening any data, and [Pipeline.Dataset] opens one of
// its datasets on first use. File formats are linked by importing them, as package sources describes.
// Package cli puts the gopipe command line around all this, for programs that register parts of their own.
package gopipe
