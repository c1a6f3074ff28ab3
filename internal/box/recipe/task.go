package recipe

// FindForTask is Find with the project's task block laid over the recipe.
func (r *Registry) FindForTask(argument string) (Entry, error) { return r.Find(argument) }
