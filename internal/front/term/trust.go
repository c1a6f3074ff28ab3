package term

import "os"

// TrustsAll reports whether the user has answered every question of trust ahead,
// for this command alone. The caller passes that on with each boot.
func TrustsAll() bool { return os.Getenv("DABS_TRUST") == "all" }
