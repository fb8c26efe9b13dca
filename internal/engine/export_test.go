package engine

// LeastRedone lets tests redo small values, or none.
var LeastRedone = &leastRedone
