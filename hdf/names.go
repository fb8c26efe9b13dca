package hdf

// The objects and attributes of RETURNN's layout.
const (
	inputsPath      = "inputs"
	inputLabelsPath = "labels"
	inputSizeName   = "inputPattSize"
	lengthsPath     = "seqLengths"
	tagsPath        = "seqTags"
	targetsPath     = "targets"
	targetDataPath  = "targets/data"
	targetSizePath  = "targets/size"
	targetLabelPath = "targets/labels"

	// inputField is the field that inputs holds, and the one field of a dataset an example.
	inputField = "data"
)

// The attributes that gopipe adds. Other readers ignore them.
const (
	// versionName is on the root; its value rises when older versions of gopipe would misread a file.
	versionName   = "gopipe_format"
	formatVersion = 1
	// countedName marks integers whose number of classes was only counted for RETURNN's sake.
	countedName    = "gopipe_classes_counted"
	splitName      = "gopipe_split"
	sampleRateName = "gopipe_sample_rate"
)
