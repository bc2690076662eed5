// The benchmark's controller and mutating webhook, written on controller-runtime.
package main

import (
	"flag"
	"fmt"
	"os"

	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"
)

func main() {
	namespace := flag.String("namespace", "default", "the namespace to watch")
	reportEvery := flag.Int64("report-every", 1000, "print a line after this many reconciles")
	webhookPort := flag.Int("webhook-port", 0, "serve admission on this loopback port, and run no controller")
	certDir := flag.String("cert-dir", "", "the folder with the webhook's tls.crt and tls.key")
	flag.Parse()
	ctrl.SetLogger(zap.New())

	var err error
	if ctx := ctrl.SetupSignalHandler(); *webhookPort != 0 {
		err = runWebhook(ctx, *webhookPort, *certDir)
	} else {
		err = runController(ctx, *namespace, *reportEvery)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}
