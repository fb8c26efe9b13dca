// Package text reads TSV, CSV, JSON Lines and files of lines, plain or compressed with gzip or zstd.
// Importing it registers the format with package sources.
//
// Opening a file checks all of it and keeps 8 bytes an example. Plain UTF-8 is then read in place;
// anything else is unpacked once into a temporary file.
package text
