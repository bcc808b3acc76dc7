include { PLAN_REGIONS                       } from '../modules/local/plan/regions'
include { TRAIN_GRUD                         } from '../modules/local/train/grud'
include { findFiles ; findModels ; stageable } from './support/files'

workflow TRAIN {
    take:
    ch_panel // value: [meta, files, companions]
    sites    // list: the array's site list, or nothing for models that take any input

    main:
    def typed = [[id: 'sites'], stageable(sites)[0]]
    def maps = [[id: 'maps'], stageable(findFiles('map', params.map))[0]]
    def earlier = [[id: 'from'], findModels('from', params.from)]

    PLAN_REGIONS(ch_panel, typed, maps)

    def ch_batches = PLAN_REGIONS.out.regions
        .map { _meta, regions -> regions }
        .splitText(by: params.batch_regions as Integer, keepHeader: true, file: true)
        .combine(ch_panel)
        .map { regions, meta, paths, companions ->
            [meta + [id: "batch-${regions.baseName.tokenize('.').last()}".toString()], paths, companions, regions]
        }

    TRAIN_GRUD(ch_batches, typed, maps, earlier)

    ch_models = TRAIN_GRUD.out.models.map { _meta, models -> models }.flatten().collect(sort: { model -> model.name })

    emit:
    ch_models
}
