package nvidia

// Each comment is the C expression that the constant equals.
const (
	errOutOfMemory        = 2   // CUDA_ERROR_OUT_OF_MEMORY
	errNoDevice           = 100 // CUDA_ERROR_NO_DEVICE
	errUnsupportedPTX     = 222 // CUDA_ERROR_UNSUPPORTED_PTX_VERSION
	errNotReady           = 600 // CUDA_ERROR_NOT_READY
	attributeMajor        = 75  // CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR
	attributeMinor        = 76  // CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR
	streamNonBlocking     = 1   // CU_STREAM_NON_BLOCKING
	eventDefault          = 0   // CU_EVENT_DEFAULT
	eventDisableTiming    = 2   // CU_EVENT_DISABLE_TIMING
	jitErrorLog           = 5   // CU_JIT_ERROR_LOG_BUFFER
	jitErrorLogSize       = 6   // CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES
	uuidSize              = 16  // sizeof(CUuuid)
	blasMajor             = 0   // MAJOR_VERSION
	blasMinor             = 1   // MINOR_VERSION
	blasPatch             = 2   // PATCH_LEVEL
	blasPlain             = 0   // CUBLAS_OP_N
	blasTransposed        = 1   // CUBLAS_OP_T
	blasFloat32           = 0   // CUDA_R_32F
	blasFloat16           = 2   // CUDA_R_16F
	blasBFloat16          = 14  // CUDA_R_16BF
	blasCompute32         = 68  // CUBLAS_COMPUTE_32F
	blasComputeTF32       = 77  // CUBLAS_COMPUTE_32F_FAST_TF32
	blasDefaultAlgorithm  = -1  // CUBLAS_GEMM_DEFAULT
	blasFullPrecisionSums = 16  // CUBLAS_DEFAULT_MATH | CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION
	blasAllocFailed       = 3   // CUBLAS_STATUS_ALLOC_FAILED
	ncclInProgress        = 7   // ncclInProgress
	ncclSum               = 0   // ncclSum
	ncclUint8             = 1   // ncclUint8
	ncclInt32             = 2   // ncclInt32
	ncclInt64             = 4   // ncclInt64
	ncclFloat16           = 6   // ncclFloat16
	ncclFloat32           = 7   // ncclFloat32
	ncclBFloat16          = 9   // ncclBfloat16
	ncclIDSize            = 128 // sizeof(ncclUniqueId)

	ncclUndefined   = -1 << 31   // NCCL_CONFIG_UNDEF_INT
	ncclConfigMagic = 0xcafebeef // NCCL_API_MAGIC
	ncclOldest      = 21800      // NCCL_VERSION(2, 18, 0)
)
