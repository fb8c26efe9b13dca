// Package nvidia binds the CUDA driver, cuBLAS, NCCL and NVRTC at run time, without cgo.
//
// Nothing checks such calls, so each function is declared with its C signature and each constant
// with its C name, and the tests hold both against NVIDIA's headers. Calls that need a CUDA context
// act on the calling thread's: callers bracket them with Context.Enter and Context.Leave.
package nvidia
