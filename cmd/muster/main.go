// Command muster is the Muster server and its client.
package main

import (
	"os"

	"example.com/muster/internal/cli"
)

func main() { os.Exit(cli.Run(os.Args[1:], os.Stdin, os.Stdout, os.Stderr)) }
