package supervisor

import "context"

// AwaitRestart says whether the program is coming back from a crash or an exit.
// If its new process runs, it first waits until that is at work, or has ended.
func (p *Program) AwaitRestart(ctx context.Context) (restarting bool) {
	p.mu.Lock()
	process, atWork, due := p.process, p.launch.AtWork, p.restart != nil
	unchecked := process != nil && process == p.restarted
	p.restarted = nil
	p.mu.Unlock()
	if unchecked {
		_ = await(ctx, process, atWork) // one that never gets to work shows by what it leaves undone
	}
	return unchecked || due
}
