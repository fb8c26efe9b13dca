// Package table maps Arrow's columns to gopipe's fields, in both directions, and makes a source of any
// file that decodes to record batches. The Arrow and Parquet formats are built on it.
package table
