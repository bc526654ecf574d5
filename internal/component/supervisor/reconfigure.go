package supervisor

import "slices"

// EditCommand changes the command with which the program is started from now on.
func (p *Program) EditCommand(edit func(command []string) []string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.launch.Command = edit(slices.Clone(p.launch.Command))
}
