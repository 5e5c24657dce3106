# What cAdvisor and kube-state-metrics say of containers, for the ranker.
figures:
  cpu:
    query: sum(rate(container_cpu_usage_seconds_total{container!="", container!="POD"}[rate]))
    unit: cores
    by: container
    means: saturation
  memory:
    query: container_memory_working_set_bytes{container!="", container!="POD"}
    unit: bytes
    by: container
    means: saturation
  restarts:
    query: sum(increase(kube_pod_container_status_restarts_total[rate]))
    by: container
    means: saturation

# {object} is what is blamed, as "Deployment shop/cart", and {ref} the same for kubectl.
words: [
  account, allowed, asked, autoscaler, budget, by, changes, claim, classes, command, deadline,
  desired, example, finalizers, gates, growable, holder, image, job, key, kind, labels, lacking,
  largest, level, message, mode, most, name, names, nameservers, namespace, near, node, nodes,
  object, offered, path, percent, pod, pods, policy, probe, protocol, provisioner, proxy, quota,
  range, reason, ref, refused, registry, resource, revision, runtime, scheduler, secrets, selected,
  selector, serves, sidecar, size, speaks, status, storage_class, taint, technology, topology, used,
  user, variable, volume, webhook, workloads,
]

# The diagnosis reports these by name.
signs:
  - reported_as: unavailable
    failure_mode: pods unavailable
    says: "{object} has {ready} of its {desired} pods ready"
    harm: symptom
    about: &pods (pod|replica|rollout|container|deployment|stateful|daemon|down|avail)

  - reported_as: calls_fail
    failure_mode: calls fail
    says: "{object} depends on it"
    harm: symptom

  - reported_as: job_held_up
    failure_mode: job held up
    says: "{object} cannot finish its run"
    harm: symptom
    about: &jobs (job(?:$|[^=])|cron)

  # Admission

  - reported_as: account_missing
    failure_mode: service account missing
    says: "{object} can make no pods: their ServiceAccount {account} does not exist"
    advice: "Correct serviceAccountName, or make the account: `kubectl -n {namespace} create serviceaccount {account}`."
    depth: 3

  - reported_as: over_quota
    failure_mode: quota exceeded
    says: "The quota {quota} of {object} has used {used} of its {limit} {resource}[, and refuses a pod that asks for {asked} more][, and leaves no room for {refused}]"
    advice: "Free some of it, or raise the limit: `kubectl -n {namespace} edit resourcequota {quota}`."
    depth: 3
    about: quota

  - reported_as: quota_nearly_used
    failure_mode: quota nearly used
    says: "The quota {quota} of {object} has used {used} of its {limit} {resource}"
    advice: "Free some of it, or raise the limit: `kubectl -n {namespace} edit resourcequota {quota}`."
    harm: risk
    about: quota

  - reported_as: quota_needs_resources
    failure_mode: resources not stated
    says: "The quota {quota} refuses the pods of {object}, which do not state what it limits: {message}"
    advice: "Give its containers those requests and limits, or give the namespace a LimitRange with defaults."
    depth: 3

  - reported_as: outside_limit_range
    failure_mode: outside the limit range
    says: "The LimitRange[ {range}] refuses the pods of {object}: {message}"
    advice: "Bring its requests and limits within the range: `kubectl -n {namespace} describe limitrange`."
    depth: 3

  - reported_as: pod_security
    failure_mode: pod security violated
    says: "The pods of {object} are refused at the security level {level}: {message}"
    advice: "Set those fields in its securityContext."
    depth: 3

  - reported_as: webhook_unreachable
    failure_mode: admission webhook down
    says: "{object} can make no pods, because the admission webhook {webhook} does not answer: {message}"
    advice: "Bring back the Service behind that webhook. Until then it holds up every pod that it applies to."
    depth: 3

  - reported_as: admission_denied
    failure_mode: denied by a policy
    says: "{webhook} denies the pods of {object}: {message}"
    advice: "Change its pod template to meet that policy."
    depth: 3

  - reported_as: class_missing
    failure_mode: pod class missing
    says: "{object} can make no pods: their {kind} {name} does not exist"
    advice: "Correct the name in its pod template, or make the class."
    depth: 3

  - reported_as: pods_refused
    failure_mode: pods refused
    says: "The API server refuses the pods of {object}: {message}"
    advice: &describe "See `kubectl -n {namespace} describe {ref}`."

  - reported_as: no_pods_made
    failure_mode: pods not made
    says: "{object} lacks {lacking} of its pods, and no event says why they are not made"
    advice: "See whether kube-controller-manager runs, and `kubectl -n {namespace} describe {ref}`."
    depth: 1

  # Scheduling

  - reported_as: insufficient
    failure_mode: no node has room
    says: "No node has room for the pods of {object}, which request {resource} {asked}[, while the largest node has {largest}]"
    advice: "Lower the request if it is a mistake. Otherwise add nodes, or free some of them."
    depth: 3

  - reported_as: too_many_pods
    failure_mode: no node has room
    says: "The nodes that suit {object} run as many pods as they may"
    advice: "Add nodes, or remove pods that are no longer needed."
    depth: 3

  - reported_as: node_selector
    failure_mode: node selector matches no node
    says: "The nodeSelector of {object} asks for {selector}, which no node has[; some have {near}]"
    advice: "Correct the nodeSelector, or label a node: `kubectl get nodes --show-labels`."
    depth: 3

  - reported_as: node_affinity
    failure_mode: node affinity matches no node
    says: "No node meets the required node affinity of {object}[: {selector}]"
    advice: "Correct the affinity, or label a node: `kubectl get nodes --show-labels`."
    depth: 3

  - reported_as: untolerated_taint
    failure_mode: taint not tolerated
    says: "The nodes that suit {object} ({nodes}) have the taint {taint}, which it does not tolerate"
    advice: "Give it that toleration, or take the taint off if it has served its purpose."
    depth: 3

  - reported_as: nodes_cordoned
    failure_mode: nodes cordoned
    says: "All the nodes that suit {object} are cordoned: {nodes}"
    advice: "If the work on it is done: `kubectl uncordon {node}`."
    depth: 3

  - reported_as: anti_affinity
    failure_mode: pod anti-affinity rules out every node
    says: "Required anti-affinity leaves no node for {object}[: it may not share a {topology} with pods that have {selector}]"
    advice: "Add a node, or make the anti-affinity preferred instead of required."
    depth: 3

  - reported_as: pod_affinity
    failure_mode: pod affinity not met
    says: "Required pod affinity leaves no node for {object}[: it must share a {topology} with a pod that has {selector}]"
    advice: "Start such a pod, or correct the affinity."
    depth: 3

  - reported_as: topology_spread
    failure_mode: topology spread not met
    says: "The topology spread constraints of {object} leave it no node: {message}"
    advice: "Add nodes where there are too few, or set whenUnsatisfiable to ScheduleAnyway."
    depth: 3

  - reported_as: host_port_taken
    failure_mode: host port taken
    says: "The host port[ {port}] that {object} needs is taken on every node that suits it"
    advice: "Run no more of its pods than there are nodes, or drop the hostPort."
    depth: 3

  - reported_as: scheduling_gated
    failure_mode: scheduling gated
    says: "The pods of {object} wait at the scheduling gate {gates}"
    advice: "See why the controller that owns this gate does not lift it."

  - reported_as: scheduler_unknown
    failure_mode: scheduler missing
    says: "The pods of {object} wait for the scheduler {scheduler}, which does not take them up"
    advice: "Correct schedulerName, or start that scheduler."
    depth: 3

  - reported_as: unschedulable
    failure_mode: unschedulable
    says: "The scheduler finds no node for {object}: {message}"
    advice: &describe_pod "See `kubectl -n {namespace} describe pod {pod}`."
    depth: 1

  # Volumes

  - reported_as: claim_missing
    failure_mode: claim missing
    says: "{object} mounts the claim {claim}, which does not exist"
    advice: "Correct claimName, or make the claim."
    depth: 3

  - reported_as: claim_deleted
    failure_mode: claim missing
    says: "{object} mounts the claim {claim}, which is being deleted"
    advice: "If its data matters, set its volume's reclaim policy to Retain before the last pod lets go of it. Then make the claim again."
    depth: 3

  - reported_as: class_unknown
    failure_mode: storage class does not fit
    says: "The claim {claim} of {object} asks for the storage class {storage_class}, which does not exist[; there are {classes}]"
    advice: &new_claim "A claim's terms cannot be changed: make it again, or add a volume that meets them."
    depth: 3

  - reported_as: volume_class
    failure_mode: storage class does not fit
    says: "The claim {claim} of {object} asks for the storage class {asked}, but the volume {volume} has {offered}"
    advice: *new_claim
    depth: 3

  - reported_as: volume_too_small
    failure_mode: volume too small
    says: "The claim {claim} of {object} asks for {asked}, but the volume {volume} has {offered}"
    advice: *new_claim
    depth: 3

  - reported_as: volume_modes
    failure_mode: access mode not offered
    says: "The claim {claim} of {object} asks for {asked}, which the volume {volume} does not offer[; it has {offered}]"
    advice: *new_claim
    depth: 3

  - reported_as: volume_labels
    failure_mode: claim selects no volume
    says: "The claim {claim} of {object} selects {asked}, which the volume {volume} does not have[; it has {offered}]"
    advice: *new_claim
    depth: 3

  - reported_as: volume_taken
    failure_mode: volume bound elsewhere
    says: "The volume {volume} that would suit the claim {claim} of {object} is bound to the claim {holder}"
    advice: "Add another volume, or mount that claim."
    depth: 3

  - reported_as: volume_released
    failure_mode: volume bound elsewhere
    says: "The volume {volume} that would suit the claim {claim} of {object} is still kept for the deleted claim {holder}"
    advice: "It holds that claim's data. To use it again, remove its claimRef: `kubectl edit pv {volume}`."
    depth: 3

  - reported_as: no_volume
    failure_mode: no volume
    says: "The claim {claim} of {object} has no volume[ {volume}][: {message}]"
    advice: "Add a volume, or name a storage class that makes them."

  - reported_as: not_provisioned
    failure_mode: volume not provisioned
    says: "{provisioner} has made no volume for the claim {claim} of {object}[: {message}]"
    advice: "See whether that provisioner runs, and read its log."

  - reported_as: volume_elsewhere
    failure_mode: volume out of reach
    says: "The volume of {object} cannot be reached from any node that suits it: {message}"
    advice: "Add or bring back a node where the volume is."
    depth: 3

  - reported_as: volume_in_use
    failure_mode: volume in use
    says: "No node can take the volume of {object}: {message}"
    advice: *describe_pod

  - reported_as: no_free_storage
    failure_mode: volume not provisioned
    says: "No node has the free storage for the volume of {object}"
    advice: "Ask for less, or add storage."

  - reported_as: volume_attached_elsewhere
    failure_mode: volume in use
    says: "The volume {volume} of {object} is still attached to another node"
    advice: "End the pod that has it. A Deployment with such a volume needs the strategy Recreate."
    depth: 3

  - reported_as: mount_fails
    failure_mode: mount fails
    says: "A volume of {object} cannot be mounted: {message}"
    advice: *describe_pod

  - reported_as: mount_denied
    failure_mode: volume permission denied
    says: "{object} is not allowed to mount a volume: {message}"
    advice: *describe_pod
    depth: 3

  - reported_as: volume_denied
    failure_mode: volume permission denied
    says: "The container {container} of {object}[, which runs as user {user},] may not use the files at {path}"
    advice: "Make the files that user's, by fsGroup or by hand (fsGroup does nothing to a hostPath or NFS), and see that the mount is not read-only."
    depth: 3

  - reported_as: root_read_only
    failure_mode: root file system read-only
    says: "The container {container} of {object} writes outside its volumes, and has readOnlyRootFilesystem"
    advice: "Mount an emptyDir where it writes."
    depth: 3

  - reported_as: claim_nearly_full
    failure_mode: claim nearly full
    says: "The claim {claim} of {object} has filled {percent}% of its {size}[; its class {growable} lets it grow]"
    advice: &grow "Free space on it, or ask for more: `kubectl -n {namespace} edit pvc {claim}`."
    harm: risk
    about: volume

  - reported_as: claim_full
    failure_mode: claim full
    says: "The claim {claim} of {object} is full, at {size}[; its class {growable} lets it grow]"
    advice: *grow
    depth: 3
    about: volume

  # Images

  - reported_as: image_missing
    failure_mode: image not found
    says: "The image {image} of {object} does not exist"
    advice: "Correct its name or its tag, or push it."
    depth: 3

  - reported_as: image_invalid
    failure_mode: image not found
    says: "The image of {object} has no valid name: {image}"
    advice: "Correct its name or its tag, or push it."
    depth: 3

  - reported_as: image_denied_or_missing
    failure_mode: image not found
    says: "{registry} does not give out the image {image} of {object}: it does not exist, or it is private"
    advice: "Check its name. If that is right, the pod needs imagePullSecrets for this registry."
    depth: 3

  - reported_as: image_denied
    failure_mode: image pull denied
    says: "{registry} wants credentials for the image {image} of {object}[, and its pull secret {lacking} does not exist][, and does not accept {secrets}]"
    advice: "Give the pod, or its ServiceAccount, imagePullSecrets that this registry accepts."
    depth: 3

  - reported_as: registry_unknown
    failure_mode: registry does not resolve
    says: "The registry {registry}, from which {object} pulls its image, has no address in DNS"
    advice: "Correct the image's name. If it is right, the node's own resolver is at fault."
    depth: 3

  - reported_as: registry_unreachable
    failure_mode: registry unreachable
    says: "The registry {registry}, from which {object} pulls its image, cannot be reached ({error})"
    advice: *describe_pod

  - reported_as: registry_limits
    failure_mode: registry rate limit
    says: "{registry} limits how often the image of {object} may be pulled"
    advice: "Pull with an account, or from a mirror."
    depth: 3

  - reported_as: image_platform
    failure_mode: image for another platform
    says: "The image {image} of {object} was not built for its node's processor"
    advice: "Build it for that platform too, or select nodes by kubernetes.io/arch."
    depth: 3

  - reported_as: pull_fails
    failure_mode: image pull fails
    says: "The image {image} of {object} cannot be pulled[: {message}]"
    advice: *describe_pod
    depth: 1

  # Starting

  - reported_as: source_missing
    failure_mode: secret or config map missing
    says: "{object} needs the {kind} {name}, which does not exist"
    advice: "Make it in {namespace}, or correct its name in the pod template."
    depth: 3

  - reported_as: key_missing
    failure_mode: secret or config map missing
    says: "{object} needs the key {key} of the {kind} {name}, which does not have it"
    advice: &add_key "Add the key, or correct its name in the pod template."
    depth: 3

  - reported_as: volume_key_missing
    failure_mode: secret or config map missing
    says: "{object} mounts the key {key} of a {kind} that does not have it"
    advice: *add_key
    depth: 3

  - reported_as: runs_as_root
    failure_mode: runs as root
    says: "The container {container} of {object} has runAsNonRoot, and its image would run as root"
    advice: "Give it a runAsUser by number."
    depth: 3

  - reported_as: command_missing
    failure_mode: command not found
    says: "The image of {object} cannot run the command[ {command}] of its container {container}"
    advice: "Correct the command, or the image."
    depth: 3

  - reported_as: no_pod_address
    failure_mode: pod addresses exhausted
    says: "The network has no IP address left for the pods of {object}: {message}"
    advice: "Widen the pods' subnet, or free the addresses that have leaked on that node."
    depth: 3

  - reported_as: sandbox_fails
    failure_mode: pod sandbox fails
    says: "The node cannot set up the pods of {object}: {message}"
    advice: "Read the logs of the network plugin and the runtime on that node."

  - reported_as: cannot_start
    failure_mode: container does not start
    says: "The container {container} of {object} does not start ({reason})[: {message}]"
    advice: *describe_pod

  - reported_as: stuck_creating
    failure_mode: container does not start
    says: "{node} has not started the pod {pod} of {object}, and does not say why"
    advice: "Read the kubelet's journal on that node."
    depth: 1

  - reported_as: stuck_terminating
    failure_mode: pod does not end
    says: "The pod {pod} of {object} has been deleted, and does not end[: it waits for the finalizer {finalizers}]"
    advice: *describe_pod

  # Running

  - reported_as: out_of_memory
    failure_mode: container out of memory
    says: "The container {container} of {object} is killed at its memory limit[ of {limit}]"
    advice: "Raise the limit. If its memory climbs steadily between restarts, it leaks, and a higher limit only buys time."
    depth: 3

  - reported_as: node_out_of_memory
    failure_mode: killed for lack of memory
    says: "The container {container} of {object} has no memory limit, and is killed when {node} runs out"
    advice: "Give it, and its neighbours there, requests and limits that fit what they use."

  - reported_as: sidecar_port
    failure_mode: port taken by a sidecar
    says: "The container {container} of {object} cannot listen[ on {port}], because {sidecar} in the same pod has that port"
    advice: "The containers of a pod share their ports. Give one of the two another."
    depth: 3

  - reported_as: host_port_in_use
    failure_mode: host port taken
    says: "{object} is on the network of {node}, where its port[ {port}] is already in use"
    advice: "End what has the port on that node, or give it another."
    depth: 3

  - reported_as: crash_loop
    failure_mode: crash loop
    says: "The container {container} of {object} ends with exit code {exit_code}[, and has been restarted {restarts} times]"
    advice: &read_log "Read its last run: `kubectl -n {namespace} logs {pod} -c {container} --previous`."
    depth: 1
    downstream: true
    explained_by: &own_calls [wrong address, wrong DNS policy, host alias hides a service, blocked by a network policy, claim full]

  - reported_as: exits_at_once
    failure_mode: crash loop
    says: "The container {container} of {object} ends without an error, and is started again each time"
    advice: "Its command must stay in the foreground. Work that ends belongs in a Job."
    depth: 1

  - reported_as: bad_release
    failure_mode: bad release
    says: "The pods of {object} have failed since revision {revision}, which changed {changes}[: {container} ends with exit code {exit_code}][: {message}]"
    advice: "Unless it has migrated data, go back: `kubectl -n {namespace} rollout undo {ref}`."

  - reported_as: probe_port
    failure_mode: probe asks the wrong port
    says: "The {probe} probe of {object} asks port {port}, but its pods listen on {ports}"
    advice: &mend_probe "Correct the probe: `kubectl -n {namespace} edit {ref}`."
    depth: 3

  - reported_as: probe_protocol
    failure_mode: probe speaks the wrong protocol
    says: "The {probe} probe of {object} speaks[ {speaks}] to port {port}, which serves another protocol[, {serves}]"
    advice: *mend_probe
    depth: 3

  - reported_as: probe_path
    failure_mode: probe asks the wrong path
    says: "The {probe} probe of {object} asks for {path}, and gets HTTP {status}"
    advice: *mend_probe
    depth: 3

  - reported_as: probe_command
    failure_mode: probe cannot run
    says: "The {probe} probe of {object} cannot run its command: {message}"
    advice: *mend_probe
    depth: 3

  - reported_as: probe_timing
    failure_mode: probe too impatient
    says: "The {probe} probe of {object} gives the container {container} only {allowed} s to answer, and then kills it"
    advice: "Add a startupProbe, or raise initialDelaySeconds and failureThreshold."
    depth: 3

  - reported_as: probe_kills
    failure_mode: killed by its probe
    says: "The container {container} of {object} is killed by its {probe} probe[: {message}]"
    advice: *read_log
    depth: 1
    downstream: true
    explained_by: *own_calls

  - reported_as: never_ready
    failure_mode: not ready
    says: "The container {container} of {object} runs, but fails its {probe} probe[: {message}]"
    advice: &read_own_log "Read its log: `kubectl -n {namespace} logs {pod} -c {container}`."
    depth: 1
    downstream: true
    explained_by: *own_calls

  - reported_as: init_waits
    failure_mode: init container does not end
    says: "The init container {container} of {object} does not end"
    advice: *read_own_log
    depth: 1
    downstream: true
    explained_by: *own_calls

  - reported_as: readiness_gate
    failure_mode: readiness gate closed
    says: "The pods of {object} run, but wait at the readiness gate {gates}"
    advice: "See why the controller that owns this gate does not lift it."

  - reported_as: evicted_for_storage
    failure_mode: evicted for its own storage
    says: "A pod of {object} was evicted: {message}"
    advice: "Let it write less to its own disk, or raise the limit."
    depth: 3

  - reported_as: ended_by_kubelet
    failure_mode: ended by the kubelet
    says: "The kubelet has ended a pod of {object} ({reason})[: {message}]"
    advice: *describe_pod
    depth: 1

  # Requests

  - reported_as: selector_mismatch
    failure_mode: service selects the wrong pods
    says: "Service {name} selects {selector}[, which is {selected}], but the pods of {object} have {labels}"
    advice: &mend_service "Correct the Service: `kubectl -n {namespace} edit service {name}`."
    depth: 3

  - reported_as: selects_nothing
    failure_mode: service has no pods
    says: "{object} selects {selector}, which no pod and no workload has"
    advice: "Deploy what belongs behind it, or correct its selector."
    depth: 3

  - reported_as: no_endpoints
    failure_mode: service has no pods
    says: "Service {name} has no selector, and no ready endpoint has been written for it"
    advice: "Give it a selector, or see to what writes its endpoints: `kubectl -n {namespace} get endpointslices -l kubernetes.io/service-name={name}`."
    depth: 3

  - reported_as: target_port
    failure_mode: service sends to the wrong port
    says: "Service {name} sends to port {port}, but its pods listen on {ports}"
    advice: *mend_service
    depth: 3

  - reported_as: target_port_name
    failure_mode: service sends to the wrong port
    says: "Service {name} sends to the port named {port}, which its pods do not have[; they have {names}]"
    advice: *mend_service
    depth: 3

  - reported_as: service_port_moved
    failure_mode: service sends to the wrong port
    says: "Service {name} offers port {ports}, but all its callers use {port}"
    advice: *mend_service
    depth: 3

  - reported_as: service_protocol
    failure_mode: service has the wrong protocol
    says: "Service {name} forwards {protocol} to port {port}, where its pods serve {serves}"
    advice: *mend_service
    depth: 3

  - reported_as: service_missing
    failure_mode: service missing
    says: "{object} is called as {name} (in {variable}), and there is no Service of that name"
    advice: "Make the Service: `kubectl -n {namespace} expose {ref}`."
    depth: 3

  - reported_as: scaled_to_zero
    failure_mode: scaled to zero
    says: "{object} has been scaled to zero[ by {by}], so Service {name} has no pods"
    advice: "Unless that is meant: `kubectl -n {namespace} scale {ref} --replicas=1`."
    depth: 3

  - reported_as: ingress_service
    failure_mode: ingress backend missing
    says: "{object} sends to Service {name}, which does not exist"
    advice: &mend "Correct it: `kubectl -n {namespace} edit {ref}`."
    depth: 3

  - reported_as: ingress_port
    failure_mode: ingress backend missing
    says: "{object} sends to port {port} of Service {name}, which offers {ports}"
    advice: *mend
    depth: 3

  - reported_as: ingress_class
    failure_mode: ingress class missing
    says: "No controller serves {object}: its class {name} does not exist[; there are {classes}]"
    advice: *mend
    depth: 3

  - reported_as: misrouted
    failure_mode: route does not reach it
    says: "{proxy} answers every request for {object} with HTTP {status}, although its pods are ready: a route on the way probably leads elsewhere"
    advice: "Check that path in the routes of each proxy and gateway in front of it."

  - reported_as: address_port
    failure_mode: wrong address
    says: "{variable} of {object} is {address}, but Service {name} offers port {ports}"
    advice: *mend
    depth: 3

  - reported_as: address_unknown
    failure_mode: wrong address
    says: "{variable} of {object} is {address}, and there is no such Service[; there is {near}]"
    advice: *mend
    depth: 3

  - reported_as: address_other
    failure_mode: wrong address
    says: "{variable} of {object} is {address}, and not the Service {near} that it is named after"
    advice: *mend
    depth: 3

  - reported_as: dns_policy
    failure_mode: wrong DNS policy
    says: "{object} cannot look up Services[ such as {example}]: with dnsPolicy {policy} it does not ask the cluster's DNS[, but {nameservers}]"
    advice: "Set dnsPolicy to ClusterFirst or, on the host's network, to ClusterFirstWithHostNet."
    depth: 3

  - reported_as: host_alias
    failure_mode: host alias hides a service
    says: "The hostAliases of {object} send {host} to {address}, and not to the Service of that name"
    advice: *mend
    depth: 3

  - reported_as: unresolved
    failure_mode: name does not resolve
    says: "{object} cannot resolve a host name[, although the Service {name} exists]"
    advice: "If the name is right, read the cluster DNS's log and its Corefile."
    downstream: true
    explained_by: *own_calls

  - reported_as: policy_blocks_dns
    failure_mode: blocked by a network policy
    says: "NetworkPolicy {policy} does not let {object} reach the cluster's DNS"
    advice: "Allow it egress to port 53, over UDP and TCP."
    depth: 3

  - reported_as: policy_blocks_egress
    failure_mode: blocked by a network policy
    says: "NetworkPolicy {policy} does not let {object} out to {address}"
    advice: &allow "If the call is meant, allow it in that policy."
    depth: 3

  - reported_as: policy_blocks_ingress
    failure_mode: network policy keeps a caller out
    says: "NetworkPolicy {policy} does not let {caller} in to {object} at {address}"
    advice: *allow
    depth: 3

  - reported_as: cannot_connect
    failure_mode: cannot reach a dependency
    says: "{object} cannot connect to its[ {technology}] server[ at {address}][, although {server} is up][; that Service offers port {ports}]"
    advice: "Check the host and the port that it is given, also in its Secrets and ConfigMaps."
    downstream: true
    explained_by: *own_calls

  - reported_as: login_refused
    failure_mode: wrong credentials
    says: "The[ {technology}] server refuses the login of {object}, and of no other client"
    advice: "Check the user and the password that it is given. A pod reads a changed Secret into its environment only when it starts."
    depth: 3

  - reported_as: refused_by_outsider
    failure_mode: dependency refuses
    says: "A[ {technology}] server outside what was read[, at {address},] refuses {object} ({mode})"
    advice: "Look at that server."
    downstream: true

  # Jobs, autoscalers and budgets

  - reported_as: job_failed
    failure_mode: job failed
    says: "The run {job} of {object} has failed[ at its deadline of {deadline} s][: {message}]"
    advice: "Read its log while a pod of it is left: `kubectl -n {namespace} logs job/{job}`."
    depth: 1
    downstream: true
    about: *jobs

  - reported_as: runs_missed
    failure_mode: runs missed
    says: "{object} does not start its runs: {message}"
    advice: *describe
    about: *jobs

  - reported_as: suspended
    failure_mode: suspended
    says: "{object} is suspended, and starts no runs"
    harm: risk
    about: *jobs

  - reported_as: paused
    failure_mode: rollout paused
    says: "The rollout of {object} is paused"
    advice: "To let it go on: `kubectl -n {namespace} rollout resume {ref}`."
    harm: risk
    about: *pods

  - reported_as: autoscaler_blind
    failure_mode: autoscaler cannot scale
    says: "The autoscaler {autoscaler} cannot scale {object}: {message}"
    advice: "It needs its target, a metrics server, and a request for each resource that it measures."
    harm: risk
    about: &scaling (hpa|autoscal)

  - reported_as: autoscaler_at_limit
    failure_mode: autoscaler at its limit
    says: "The autoscaler {autoscaler} wants more pods of {object} than its limit of {most}"
    advice: "If the load is real, raise maxReplicas: `kubectl -n {namespace} edit hpa {autoscaler}`."
    harm: slows
    about: *scaling

  - reported_as: budget_blocks
    failure_mode: budget allows no eviction
    says: "The budget {budget} allows none of the {pods} pods of {object} to be evicted[, so {node} cannot be drained]"
    advice: "Add a replica, or loosen the budget."
    harm: risk
    about: (pdb|budget|disruption)

  # Nodes

  - reported_as: on_lost_node
    failure_mode: on a node that is not ready
    says: "The pod {pod} of {object} is on {node}, which is not ready"
    depth: 1
    downstream: true

  - reported_as: node_silent
    failure_mode: node down
    says: "The kubelet of {object} has stopped reporting: it, the machine or its network is down"
    advice: "If the machine answers, read the kubelet's journal. If not, see that it is off before you force its pods away, or two copies may write to one volume."
    about: &nodes (node|kubelet)

  - reported_as: kubelet_down
    failure_mode: kubelet down
    says: "The kubelet of {object} has stopped"
    advice: "On that node: `journalctl -u kubelet`, and then `systemctl start kubelet`."
    depth: 3
    about: *nodes

  - reported_as: runtime_down
    failure_mode: container runtime down
    says: "The container runtime[ {runtime}] of {object} is down[: {message}]"
    advice: "Read its journal on that node, and start it."
    depth: 3
    about: *nodes

  - reported_as: node_network_down
    failure_mode: node network down
    says: "The pod network of {object} is not ready[: {message}]"
    advice: "Read the log of the network plugin's pod on that node."
    depth: 3
    about: *nodes

  - reported_as: node_not_ready
    failure_mode: node down
    says: "{object} is not ready[: {message}]"
    advice: &describe_node "See `kubectl describe {ref}`."
    about: *nodes

  - reported_as: node_slow
    failure_mode: node slow
    says: "Probes time out on {object} and on no other node ({workloads}): its network or its CPU is slow"
    advice: "Look at that node's packet loss, latency and load."
    depth: 1

  - reported_as: MemoryPressure
    failure_mode: node memory pressure
    says: "{object} is short of memory, and evicts pods"
    advice: "Find the pods there that use more than they request."
    about: *nodes

  - reported_as: DiskPressure
    failure_mode: node disk pressure
    says: "{object} is short of disk space, and evicts pods"
    advice: "Free space there. Images, container logs and emptyDirs are what usually fills it."
    about: *nodes

  - reported_as: PIDPressure
    failure_mode: node process pressure
    says: "{object} is running out of process ids"
    advice: "Find the pod there that leaks processes or threads."
    about: *nodes

  - reported_as: proxy_down
    failure_mode: kube-proxy down
    says: "kube-proxy does not run on {object}, so pods there cannot rely on reaching any Service"
    advice: "Read its log on that node, and start it."
    depth: 3
    about: proxy

  - reported_as: kube_scheduler
    failure_mode: scheduler down
    says: "The scheduler on {object} is down, so new pods get no node"
    advice: "Read its log on that node, and start it."
    depth: 3
    about: scheduler

  - reported_as: kube_controller_manager
    failure_mode: controller manager down
    says: "The controller manager on {object} is down, so no pods are made or replaced"
    advice: "Read its log on that node, and start it."
    depth: 3
    about: controller ?manager
