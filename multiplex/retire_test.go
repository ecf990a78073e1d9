package multiplex

import "testing"

func TestARetiredServiceDismissesClientsOnlyBetweenScripts(t *testing.T) {
	service := openService(t, nil)
	scripts := &service.Runtime.Scripts
	dismissed := func(co *Coroutine) bool { return co.Client.SetDeadline(epoch) != nil } // a closed pipe refuses
	call := func(co *Coroutine) {
		co.Begin(nil)
		co.End(Relayed)
	}
	persistent, unreported := newClient(t, service, 1), newClient(t, service, 2)
	call(unreported)
	scripts.Start(1, "GET", "/first")
	call(persistent)
	scripts.Start(1, "GET", "/second")
	service.Retire()

	persistent.DismissBetweenScripts()
	persistent.DismissIfSilent(0)
	unreported.DismissBetweenScripts()
	if persistent.Leaving() || dismissed(persistent) || dismissed(unreported) {
		t.Fatal("a client was dismissed in mid-script")
	}
	if persistent.Leaving() {
		t.Error("a known script's own check would be taken for a reuse")
	}
	if first, second := unreported.Leaving(), unreported.Leaving(); first || !second {
		t.Errorf("Leaving is %v at the first check and %v at the second", first, second)
	}
	scripts.Start(1, "GET", "/third")
	if !dismissed(persistent) {
		t.Error("the next script would reuse the old connection")
	}
}
