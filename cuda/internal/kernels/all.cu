// The module of one element type, which ELEMENT_float32, ELEMENT_bfloat16 or ELEMENT_float16 chooses.
#include "attention.cu"
#include "embed.cu"
#include "fixed.cu"
#include "loss.cu"
#include "memory.cu"
#include "norm.cu"
#include "optimizer.cu"
#include "pointwise.cu"
