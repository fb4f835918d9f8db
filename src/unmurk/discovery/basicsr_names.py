"""What BasicSR 1.4.2 registers. Importing it takes seconds, so that waits until one of these is asked for."""

BASICSR_NAMES = {
    "ARCH_REGISTRY": "BasicVSR BasicVSRPlusPlus DFDNet DUF ECBSR EDSR EDVR HiFaceGAN HiFaceGANDiscriminator IconVSR "
    "MSRResNet RCAN RIDNet RRDBNet SRVGGNetCompact_basicsr SpyNet StyleGAN2Discriminator StyleGAN2Generator SwinIR "
    "TOFlow UNetDiscriminatorSN_basicsr VGGFeatureExtractor VGGStyleDiscriminator",
    "LOSS_REGISTRY": "CharbonnierLoss GANLoss L1Loss MSELoss MultiScaleGANLoss PerceptualLoss WeightedTVLoss",
    "DATASET_REGISTRY": "FFHQDataset PairedImageDataset REDSDataset REDSRecurrentDataset RealESRGANDataset_basicsr "
    "RealESRGANPairedDataset_basicsr SingleImageDataset VideoRecurrentTestDataset VideoTestDUFDataset VideoTestDataset "
    "VideoTestVimeo90KDataset Vimeo90KDataset Vimeo90KRecurrentDataset",
    "METRIC_REGISTRY": "calculate_niqe calculate_psnr calculate_psnr_pt calculate_ssim calculate_ssim_pt",
    "MODEL_REGISTRY": "EDVRModel ESRGANModel HiFaceGANModel RealESRGANModel_basicsr RealESRNetModel_basicsr SRGANModel "
    "SRModel StyleGAN2Model SwinIRModel VideoBaseModel VideoGANModel VideoRecurrentGANModel VideoRecurrentModel",
}
