package bench

var writeStresses = []stress{}
