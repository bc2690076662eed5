#!/bin/sh
# Writes a Greeting's message to a ConfigMap, in the words of another that it refers to.
exec jq '
    .parent as $greeting
    | (.related["ConfigMap.v1"][$greeting.spec.phrases // ""].data.hello // "Hi") as $hello
    | "\($hello), \($greeting.spec.who)!" as $message
    | {
        status: {message: $message},
        children: [{
            apiVersion: "v1",
            kind: "ConfigMap",
            metadata: {name: "\($greeting.metadata.name)-greeting"},
            data: {message: $message}
        }]
    }'
