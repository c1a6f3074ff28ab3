// Package version names the release that both commands report.
package version

// Number is the current release.
const Number = "0.1.0"
