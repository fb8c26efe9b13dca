// Package parquet reads Parquet files. Importing it registers the format with package sources.
// It is apart from package arrow because it adds tens of megabytes to a program.
//
// Only the columns that are read are decoded, a row group at a time, ahead of the announced order
// and within the memory budget.
package parquet
