package section

// Landmarks holds every [LandmarkStride]th key of a file's sorted table, from the
// first. A slow reader may offer them by a method of that name, to spare a search.
type Landmarks []uint64

// LandmarkStride is part of a stored format.
const LandmarkStride = 2048
