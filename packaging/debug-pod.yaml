# Untested: this has not run on a cluster yet.
# Replace NODE and IMAGE, apply it, then:  kubectl exec -it rdmatune -- rdmatune
# On OpenShift its service account needs the privileged security context constraint.
apiVersion: v1
kind: Pod
metadata:
  name: rdmatune
spec:
  nodeName: NODE
  restartPolicy: Never
  # The node's netdevs and counters, and the processes that hold queue pairs.
  hostNetwork: true
  hostPID: true
  tolerations:
    - operator: Exists
  containers:
    - name: rdmatune
      image: IMAGE
      command: [sleep, infinity]
      securityContext:
        privileged: true
      volumeMounts:
        # The journal and the writer's lock are the node's, and outlast the pod.
        - { name: state, mountPath: /var/lib/rdmatune }
        - { name: locks, mountPath: /run/rdmatune }
        - { name: sys, mountPath: /sys }
        - { name: etc, mountPath: /host/etc, readOnly: true }
  volumes:
    - { name: state, hostPath: { path: /var/lib/rdmatune, type: DirectoryOrCreate } }
    - { name: locks, hostPath: { path: /run/rdmatune, type: DirectoryOrCreate } }
    - { name: sys, hostPath: { path: /sys } }
    - { name: etc, hostPath: { path: /etc } }
