use std::f64::consts::TAU;

use birdsong_dsp::{
    ActivitySettings, Band, LogMelSettings, MelFilterbank, MelScale, MfccSettings, RunningPeak,
    StftSettings, Taper, cepstra, normalise_mean_and_variance, with_deltas,
};
use nalgebra::DMatrix;
use num_complex::Complex64;

use crate::signals::{RATE, add, hiss, largest_difference, tone};

#[test]
fn mfccs_equal_librosas() {
    let sample = |n: u32| {
        0.5 * (4e-4 * f64::from(n * n)).sin() + 0.1 * (f64::from(n * n * 37 % 101) / 101.0 - 0.5)
    };
    let samples: Vec<f32> = (0..2400).map(|n| sample(n) as f32).collect();

    // librosa.feature.mfcc(y=samples, sr=24000, n_mfcc=13, n_fft=512, win_length=480,
    //                      hop_length=240, n_mels=48, fmin=200, fmax=11000)
    let slaney = MfccSettings {
        coefficients: 13,
        ..MfccSettings::new(RATE)
    };
    let first = [
        -166.854, 43.064, 42.656, 24.544, 19.277, 13.094, 7.555, 1.518, 4.493, -0.650, 5.915,
        -3.129, -7.834,
    ];
    let sixth = [
        -164.484, -31.862, -19.558, 32.675, -16.641, -25.600, 27.028, -14.213, -12.187, 34.233,
        15.185, -4.485, 7.717,
    ];

    // librosa.feature.mfcc(y=samples, sr=24000, n_mfcc=13, n_fft=256, hop_length=100,
    //                      n_mels=20, htk=True, window="hamming")
    let htk = MfccSettings {
        stft: StftSettings {
            taper: Taper::Hamming,
            ..StftSettings::new(RATE, 256, 100)
        },
        band: Band::new(0.0, 12_000.0).unwrap(),
        bands: 20,
        scale: MelScale::Htk,
        coefficients: 13,
    };
    let eighth = [
        -115.430, -0.295, -30.396, -11.863, 22.797, 8.565, -17.613, -6.006, 16.829, 6.037, -9.023,
        -6.051, -1.658,
    ];

    for (settings, frame, expected) in [(slaney, 0, first), (slaney, 5, sixth), (htk, 7, eighth)] {
        let frames = settings.analyse(&samples).unwrap();
        assert!(
            largest_difference(frames.column(frame), &expected) < 1e-3,
            "frame {frame}"
        );
    }
}

#[test]
fn spectra_equal_a_direct_transform_centred_on_each_hop() {
    let samples = hiss(101, 1.0);
    for (window, hop) in [(16, 5), (15, 1), (8, 30)] {
        let settings = StftSettings::new(RATE, window, hop);
        let spectra = settings.analyse(&samples).unwrap();
        assert_eq!(
            spectra.shape(),
            (settings.bins(), samples.len().div_ceil(hop))
        );
        let size = settings.fft_size as f64;
        let expected = DMatrix::from_fn(spectra.nrows(), spectra.ncols(), |bin, frame| {
            let terms = samples.iter().enumerate().map(|(n, &sample)| {
                let lag = n as f64 - (frame * hop) as f64;
                let hann = 0.5 + 0.5 * (TAU * (lag / window as f64).clamp(-0.5, 0.5)).cos();
                Complex64::from_polar(hann * f64::from(sample), -TAU * bin as f64 * lag / size)
            });
            (2.0 * terms.sum::<Complex64>().norm_sqr() / (0.375 * window as f64 * size)) as f32
        });
        assert!(largest_difference(&spectra, &expected) < 1e-5);
    }
}

#[test]
fn mel_bands_keep_a_whistles_power_and_none_is_empty() {
    let stft = StftSettings::new(RATE, 512, 240);
    for scale in [MelScale::Slaney, MelScale::Htk, MelScale::Linear] {
        let filterbank = MelFilterbank::new(&stft, Band::BIRDS, 40, scale).unwrap();
        for hz in [700.0, 3000.0, 9000.0] {
            let spectra = stft.analyse(&tone(0.1, hz, 1.0)).unwrap();
            let bands = filterbank.apply(spectra.column(5).as_slice()).unwrap();
            let centre: f32 = bands
                .iter()
                .zip(filterbank.centres_hz())
                .map(|(power, hz)| 2.0 * power * hz)
                .sum();
            assert!((bands.iter().sum::<f32>() - 0.5).abs() < 1e-3);
            assert!((centre - hz as f32).abs() < 2.0);
        }
        let crowded = MelFilterbank::new(&stft, Band::BIRDS, 500, scale).unwrap();
        assert!(
            crowded
                .apply(&[1.0; 257])
                .unwrap()
                .iter()
                .all(|&power| power > 0.0)
        );
    }
}

#[test]
fn a_call_looks_alike_at_any_level_and_on_any_background() {
    let look = |gain: f32, noise: f32| {
        let mut samples = hiss(36_000, noise);
        add(&mut samples, 12_000, &tone(0.3, 3000.0, 0.5));
        samples.iter_mut().for_each(|sample| *sample *= gain);
        LogMelSettings::new(RATE).analyse(&samples).unwrap().log_mel
    };
    let quiet = look(1.0, 0.0);
    assert_eq!((quiet.min(), quiet.max().round()), (-25.0, 0.0));
    assert!(largest_difference(&look(1.0, 0.05), &look(1e-4, 0.05)) < 0.01);
    assert!((quiet - look(1.0, 0.05)).abs().mean() < 0.05);
}

#[test]
fn activity_is_the_calls_without_clicks_or_hiss() {
    let settings = LogMelSettings::new(RATE);
    let detect = |samples: &[f32]| {
        let frames = settings.analyse(samples).unwrap();
        ActivitySettings::default()
            .detect(&frames.level_db, &frames.snr_db, 100.0)
            .unwrap()
    };
    let mut samples = hiss(72_000, 0.01);
    assert_eq!(detect(&samples), []);
    assert_eq!(detect(&[0.0; 24_000]), []);
    add(&mut samples, 12_000, &tone(0.2, 3000.0, 0.3));
    add(&mut samples, 36_000, &tone(0.005, 5000.0, 0.6));
    add(&mut samples, 69_600, &tone(0.1, 2000.0, 0.2));
    assert_eq!(detect(&samples), [50..71, 290..300]);
}

#[test]
fn all_cepstra_together_keep_a_frames_length() {
    let frames = DMatrix::from_vec(21, 3, hiss(63, 1.0));
    let all = cepstra(&frames, 0..21).unwrap();
    assert!((all.norm() - frames.norm()).abs() < 1e-4);
    assert_eq!(cepstra(&frames, 1..5).unwrap(), all.rows(1, 4));
}

#[test]
fn deltas_of_a_parabola_are_its_derivatives() {
    let parabola = DMatrix::from_fn(2, 20, |row, frame| ((row + 1) * frame * frame) as f32);
    let features = with_deltas(&parabola, 3, 2).unwrap();
    assert_eq!(
        features.column(10).as_slice(),
        [100.0, 200.0, 20.0, 40.0, 2.0, 4.0]
    );
    // The first frame is repeated: (1 × 1 + 2 × 4 + 3 × 9) / 28.
    assert_eq!(features[(2, 0)], 36.0 / 28.0);
    assert_eq!(
        with_deltas(&DMatrix::zeros(2, 0), 3, 2).unwrap().shape(),
        (6, 0)
    );
}

#[test]
fn normalising_gives_standard_scores_and_spares_constant_rows() {
    let mut frames = DMatrix::from_row_slice(2, 4, &[1.0, 1.0, 5.0, 5.0, 0.1, 0.1, 0.1, 0.1]);
    normalise_mean_and_variance(&mut frames);
    assert_eq!(
        frames.transpose().as_slice(),
        [-1.0, -1.0, 1.0, 1.0, 0.0, 0.0, 0.0, 0.0]
    );
}

#[test]
fn the_running_peak_equals_brute_force() {
    let values = hiss(50, 1.0);
    for radius in [0, 1, 7, 49, 200] {
        let near = |frame: usize| {
            values
                .iter()
                .take(frame + radius + 1)
                .skip(frame.saturating_sub(radius))
        };
        let expected: Vec<f32> = (0..50)
            .map(|frame| near(frame).copied().fold(f32::MIN, f32::max))
            .collect();
        assert_eq!(RunningPeak::of(&values, radius), expected);
    }
}
