// Package mapped reads files through memory mappings. It holds no descriptors, keeps the number of
// mappings below the kernel's limit, and turns a file that shrinks under a reader into an error.
package mapped
