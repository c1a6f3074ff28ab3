// A build with cgo must look up names as the static one does. On macOS every
// build asks the system, which knows the resolvers of VPNs.
//go:debug netdns=go

package main
