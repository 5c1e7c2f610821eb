kind: Service
events:
- {"do":"update","by":"helm","object":{"metadata":{},"spec":{"ports":[{"name":"web","port":80,"protocol":"UDP"}]}}}
- {"do":"apply","by":"other-team","object":{"spec":{"ports":[{"name":"p80t","port":80}]}}}
- {"do":"update","by":"legacy","object":{"spec":{"ports":[{"name":"p443t","port":443}]}}}
- {"do":"run","object":{"metadata":{},"spec":{"clusterIP":"None","ports":[{"name":"p443t","port":443}]}},"follow":true,"verify":true}
