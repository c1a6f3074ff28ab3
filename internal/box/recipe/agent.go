package recipe

import "paddock/internal/sys/yamlfile"

// An Agent says how a recipe's command is run as a coding agent.
type Agent struct {
	// Prompt are the words that pass a prompt, which takes the place of PromptMark.
	Prompt []string `json:"prompt,omitempty"`
	// Resume are the words that continue the last conversation.
	Resume []string `json:"resume,omitempty"`
}

// PromptMark stands for the prompt in Agent.Prompt.
const PromptMark = "${PROMPT}"

func readAgent(n *yamlfile.Node, what string) (*Agent, error) {
	var a Agent
	err := n.Fields(what,
		yamlfile.Into("prompt", &a.Prompt, readCommand),
		yamlfile.Into("resume", &a.Resume, readCommand))
	return &a, err
}
