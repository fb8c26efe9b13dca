// Package arrow reads Arrow IPC files and streams, which covers Feather and the folders that HF datasets
// saves, and writes them. Importing it registers the format with package sources.
//
// Uncompressed values go from the file's mapping straight into the batch. Compressed record batches
// are decoded ahead of the announced order, within the memory budget.
package arrow
