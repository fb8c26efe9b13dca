package device

import "fmt"

// Kernel identifies a device function by its name and the element type that it works on.
type Kernel struct {
	Name string
	Type DType
}

// String returns the name and the type, such as "linear[float32]".
func (k Kernel) String() string { return k.Name + "[" + k.Type.String() + "]" }

// Args is a struct that holds the arguments of one kernel, and names that kernel.
type Args interface {
	Kernel() Kernel
}

// Launch queues the kernel that args names. It allocates nothing.
func Launch[A Args](stream Stream, args A) {
	if stream.Err() != nil {
		return
	}
	run, ok := stream.Lookup(args.Kernel()).(func(Stream, A))
	if !ok {
		stream.Fail(fmt.Errorf("this device has no kernel %v: register one, or choose another device or precision", args.Kernel()))
		return
	}
	run(stream, args)
}
