use super::*;

#[test]
fn every_model_of_the_thesis_knows_pitch_order_and_only_durations_know_rhythm_well() {
    let corpus = corpus_of(&[RISING, FALLING, LIMPING], 300);
    let [rising, falling, limping] = [RISING, FALLING, LIMPING].map(|notes| sung(notes, 250));
    let ferguson = Tune::thesis().durations;
    for states in [
        States::PerSecond(20.0),
        States::Simple,
        States::Split,
        States::SplitOnceMore,
    ] {
        for durations in [
            Durations::SelfLoop,
            ferguson,
            Durations::ExtendedCsdm { sigma_share: 0.1 },
            Durations::Csdm {
                states_per_second: 80.0,
            },
        ] {
            for (silence, weights, scoring) in [
                (Silence::Shared, DurationTraining::Frozen, Scoring::Whole),
                (Silence::PerModel, DurationTraining::Free, Scoring::Whole),
                (
                    Silence::PerModel,
                    DurationTraining::Mean,
                    Tune::default().scoring,
                ),
            ] {
                let tune = Tune {
                    states,
                    durations,
                    silence,
                    weights,
                    scoring,
                    ..Tune::thesis()
                };
                let model = train(&tune, &corpus);
                assert_eq!(best(&model, &falling), 1, "{tune:?}");
                if durations != Durations::SelfLoop {
                    assert_eq!(
                        [best(&model, &rising), best(&model, &limping)],
                        [0, 2],
                        "{tune:?}"
                    );
                }
            }
        }
    }
    let margin = |durations| {
        let tune = Tune {
            durations,
            states: States::Simple,
            ..Tune::thesis()
        };
        let scores = scores(&train(&tune, &corpus), &rising);
        scores[0] - scores[2]
    };
    assert!(margin(ferguson) > 5.0 * margin(Durations::SelfLoop).abs());
}

#[test]
fn each_feature_can_be_used_and_normalised_pitch_ignores_transposition() {
    use Feature::*;
    let corpus = corpus_of(&[RISING, FALLING], 300);
    let features = vec![
        NormalisedPitch,
        Volume,
        LogVolume,
        Cost,
        DeltaPitch,
        DeltaDeltaPitch,
        DeltaVolume,
        Spread,
        Modulation,
    ];
    let tune = Tune {
        features,
        ..Tune::default()
    };
    assert_eq!(best(&train(&tune, &corpus), &sung(FALLING, 200)), 1);
    let higher: Vec<_> = RISING
        .iter()
        .map(|&(hz, length)| (1.5 * hz, length))
        .collect();
    let loss = |pitch| {
        let tune = Tune {
            features: vec![pitch, Volume],
            ..Tune::thesis()
        };
        let model = train(&tune, &corpus);
        let evidence = |notes: &Notes| scores(&model, &sung(notes, 300))[0];
        evidence(RISING) - evidence(&higher)
    };
    let [normalised, absolute] = [NormalisedPitch, Pitch].map(loss);
    assert!(
        normalised.abs() < 0.3 && absolute > 1.0,
        "{normalised} {absolute}"
    );
}

#[test]
fn baum_welch_moves_a_model_to_the_mean_of_its_pool() {
    let mut corpus = Corpus::default();
    for (hz, length) in [(2000.0, 200), (2200.0, 240)] {
        corpus.add("owl", sung(&[(hz, length)], 300)).unwrap();
    }
    let tune = Tune {
        states: States::Simple,
        weights: DurationTraining::Mean,
        ..Tune::thesis()
    };
    let [before, after] = [0, 10].map(|iterations| {
        let tune = Tune {
            iterations,
            ..tune.clone()
        };
        train(&tune, &corpus).call_models()[0].clone()
    });
    let hz = |model: &CallModel| model.gaussians.means()[(0, 1)].exp2();
    assert!(
        (hz(&before) - 2000.0).abs() < 10.0 && (hz(&after) - 2105.0).abs() < 15.0,
        "{} {}",
        hz(&before),
        hz(&after)
    );
    let longer = after.states()[0].seconds.end - before.states()[0].seconds.end;
    assert!((0.01..0.03).contains(&longer), "{longer}");
}

#[test]
fn a_loop_takes_any_number_of_rounds_and_a_counted_one_knows_how_many() {
    let corpus = corpus_of(&[&repeated(3), &repeated(7)], 300);
    let model = |repetition| {
        let tune = Tune {
            repetition,
            ..Tune::thesis()
        };
        train(&tune, &corpus)
    };
    let [as_sung, looped, counted] =
        [Repetition::AsSung, Repetition::Looped, Repetition::Counted].map(model);
    let twelve = sung(&repeated(12), 300);
    assert!(scores(&looped, &twelve)[0] > scores(&as_sung, &twelve)[0] + 0.5);
    assert_eq!(
        [2, 3, 6, 8].map(|rounds| best(&counted, &sung(&repeated(rounds), 300))),
        [0, 0, 1, 1]
    );
    let margin = |model| {
        let scores = scores(model, &sung(&repeated(3), 300));
        scores[0] - scores[1]
    };
    assert!(margin(&counted) > 3.0 * margin(&looped).abs());
}

#[test]
fn an_optional_note_may_be_missing() {
    let corpus = corpus_of(&[RISING], 300);
    let without_last = sung(&RISING[..3], 300);
    for base in [Tune::thesis(), whole_calls()] {
        let [optional, required] = [true, false].map(|optional_notes| {
            let tune = Tune {
                optional_notes,
                ..base.clone()
            };
            scores(&train(&tune, &corpus), &without_last)[0]
        });
        assert!(optional > required + 0.1, "{optional} {required}");
    }
}

#[test]
fn a_synthesised_model_is_recognised_as_its_class() {
    let model = train(&whole_calls(), &corpus_of(&[RISING, FALLING, LIMPING], 300));
    for call in model.call_models() {
        let sound = Recording::new(
            "model",
            &call.synthesise(48_000).unwrap(),
            48_000,
            FrontEnd::default(),
        )
        .unwrap();
        assert_eq!(best(&model, &sound), call.class());
    }
}

#[test]
fn impossible_settings_are_refused() {
    let corpus = corpus_of(&[RISING], 100);
    for tune in [
        Tune {
            features: Vec::new(),
            ..Tune::default()
        },
        Tune {
            features: vec![Feature::Pitch; 2],
            ..Tune::default()
        },
        Tune {
            frame_seconds: Some(f64::NAN),
            ..Tune::default()
        },
        Tune {
            states: States::PerSecond(0.0),
            ..Tune::default()
        },
        Tune {
            scoring: Scoring::Anywhere(Search {
                tempo: 0.5,
                ..Search::default()
            }),
            ..Tune::default()
        },
    ] {
        assert!(
            matches!(
                tune.train(&corpus, Progress::SILENT),
                Err(Error::Setting { .. })
            ),
            "{tune:?}"
        );
    }
}
