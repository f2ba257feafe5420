package bench

var registryStresses = []stress{}
