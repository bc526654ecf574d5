- installWorkload:
    manifests: "${{ manifests }}"
    chart: "${{ chart }}"
    values: "${{ values }}"
    only: "${{ only }}"
    pool: trial
    startup: "${{ startup }}"
    evictAfter: 2s
