package main

import (
	"context"
	"hash/fnv"
	"net/http"
	"strings"

	"gomodules.xyz/jsonpatch/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"
)

const (
	shardLabel         = "shard.shardfleet.io/bench"
	assignedAnnotation = "assigned.shardfleet.io/bench"
)

var shards = []string{"shard-0", "shard-1", "shard-2"}

// place is rendezvous hashing over a fixed set of shards.
func place(key string) string {
	best, bestScore := "", uint64(0)
	for _, shard := range shards {
		hash := fnv.New64a()
		hash.Write([]byte(shard + "/" + key))
		if score := hash.Sum64(); score >= bestScore {
			best, bestScore = shard, score
		}
	}
	return best
}

func addEntry(path string, existing map[string]string, key, value string) jsonpatch.Operation {
	if existing == nil {
		return jsonpatch.NewOperation("add", path, map[string]string{key: value})
	}
	return jsonpatch.NewOperation("add", path+"/"+strings.ReplaceAll(key, "/", "~1"), value)
}

// admit decodes only the metadata and writes its patch by hand. A CustomDefaulter would decode,
// encode and compare the whole object.
func admit(_ context.Context, request admission.Request) admission.Response {
	var object metav1.PartialObjectMetadata
	if err := json.Unmarshal(request.Object.Raw, &object); err != nil {
		return admission.Errored(http.StatusBadRequest, err)
	}
	if object.Labels[shardLabel] != "" {
		return admission.Allowed("")
	}
	shard := place(request.Namespace + "/" + object.Name)
	return admission.Patched("",
		addEntry("/metadata/labels", object.Labels, shardLabel, shard),
		addEntry("/metadata/annotations", object.Annotations, assignedAnnotation, shard))
}

func runWebhook(ctx context.Context, port int, certDir string) error {
	server := webhook.NewServer(webhook.Options{Host: "127.0.0.1", Port: port, CertDir: certDir})
	server.Register("/mutate/bench", &admission.Webhook{Handler: admission.HandlerFunc(admit)})
	return server.Start(ctx)
}
