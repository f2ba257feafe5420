package bench

var historyStresses = []stress{}
