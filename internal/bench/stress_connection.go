package bench

var connectionStresses = []stress{}
