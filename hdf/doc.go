// Package hdf reads and writes HDF5 files. Importing it makes them known to package sources.
//
// It reads RETURNN's two layouts, files of columns, and files with a dataset or a group an example.
// It writes RETURNN's usual layout. It needs cgo and libhdf5 1.10.3 or newer.
package hdf
