package doctor

import "paddock/internal/box"

func targetChecks(*box.Engine) []Check { return nil }
